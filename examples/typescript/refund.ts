// node refund.ts ORDER AMOUNT

import { guard } from "./relaine.ts";

function refund({ order, amount }: { order: string; amount: number }): string {
  console.log(`Refunding ${amount} on ${order}`); // Your call goes here.
  return `${order} is refunded`;
}

const order = process.argv[2] ?? "A-1042";
const amount = Number(process.argv[3] ?? 25);

try {
  console.log(await guard("refund", { order, amount }, refund, { key: order }));
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
}
