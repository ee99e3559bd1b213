// Proposes a call, waits for its approval, claims it, runs it once and reports what came of it.

import { randomBytes } from "node:crypto";
import { approvedParams, readTrust, type SealedLink } from "./envelope.ts";

interface Proposal {
  id: string;
  status: string;
  fingerprint: string;
  superseded_by: string | null;
  hidden: unknown[];
  reason: string | null;
  reason_code: string | null;
  result: unknown;
  receipt: string | null;
  erased_at: string | null;
  envelope: SealedLink[]; // Only in the answer to a claim.
}

export interface Options {
  /** Calls with one key are one call, so a program that starts again joins its own proposal. */
  key: string;
  rationale?: string;
  /** The Slack user id of the person who asked, who then cannot approve it. */
  onBehalfOf?: string;
}

const IN_OTHERS_HANDS = ["received", "pending", "executing"];

/** Calls `run` with the approved parameters, which a person may have edited. Throws if there is no result. */
export async function guard<Params extends object, Result>(
  action: string,
  params: Params,
  run: (approved: Params) => Result | Promise<Result>,
  { key, rationale, onBehalfOf = process.env.RELAINE_ON_BEHALF_OF || undefined }: Options,
): Promise<Result> {
  const trust = readTrust(setting("RELAINE_TRUST"));
  const asked = JSON.parse(JSON.stringify({ action, params }));
  const call = { ...asked, rationale, on_behalf_of: onBehalfOf, runner: "agent" };
  // It names no format here, so a call with a hidden value is refused before anyone is asked.
  let proposal = await ask("", call, { "Idempotency-Key": encodeURI(`${action}:${key}`) });
  let editOf: string | undefined;

  while (proposal.superseded_by || IN_OTHERS_HANDS.includes(proposal.status) || proposal.reason_code === "paused") {
    if (proposal.superseded_by) editOf = proposal.id;
    proposal = await ask(`/${proposal.superseded_by ?? proposal.id}?wait=25&until=report`);
  }
  const { id, status, fingerprint } = proposal;
  if (proposal.erased_at) throw new Error(`${id}: ${status}. It was erased, and has no result.`);
  if (status === "succeeded" && proposal.receipt) return proposal.result as Result; // It ran earlier.
  if (status !== "approved") throw new Error(`${id}: ${status}. ${proposal.reason ?? ""}`.trim());
  // An edit can add one, and `approvedParams` would give its hash.
  if (proposal.hidden.length) throw new Error(`${id} has a hidden value, which this example cannot run.`);

  const nonce = randomBytes(16).toString("hex");
  const { envelope } = await ask(`/${id}/claim`, { fingerprint, action, nonce }, { "Relaine-Format": "v2" });
  let approved: Params;
  try {
    approved = approvedParams(envelope, trust, { ...asked, id, editOf, nonce }) as Params;
  } catch (error) {
    await report(id, false, { error: "The envelope did not hold." });
    throw error;
  }

  let result: Result;
  try {
    result = await run(approved);
  } catch (error) {
    // It may have got halfway, so a person is asked. The message could hold a secret, and is not kept.
    await report(id, null, { error: error instanceof Error ? error.name : "Error" });
    throw error;
  }
  await report(id, true, result);
  return result;
}

/** The caller gets the outcome even if Relaine cannot be told, which leaves the proposal in doubt. */
async function report(id: string, ok: boolean | null, output: unknown): Promise<void> {
  await ask(`/${id}/result`, { ok, output }).catch((error) => console.warn(`${id} was not reported. ${error}`));
}

async function ask(path: string, body?: object, headers?: Record<string, string>): Promise<Proposal> {
  const url = (process.env.RELAINE_URL || "http://127.0.0.1:8470").replace(/\/+$/, "");
  const response = await fetch(`${url}/v1/proposals${path}`, {
    method: body ? "POST" : "GET",
    headers: {
      Authorization: `Bearer ${setting("RELAINE_TOKEN")}`,
      "Content-Type": "application/json",
      ...headers,
    },
    body: body && JSON.stringify(body),
    redirect: "error",
    signal: AbortSignal.timeout(60_000),
  }).catch(() => {
    // The cause may quote the token.
    throw new Error("Relaine did not answer at RELAINE_URL. Is it running?");
  });
  if (response.ok) return (await response.json()) as Proposal;
  const problem = (await response.json().catch(() => ({}))) as { detail?: string };
  throw new Error(problem.detail ?? `Relaine answered ${response.status}.`);
}

function setting(name: string): string {
  const value = process.env[name]?.trim();
  if (!value) throw new Error(`${name} is not set.`);
  return value;
}
