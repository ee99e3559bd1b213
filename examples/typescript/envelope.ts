// Checks a claim's envelope with public keys alone, and believes nothing else that the server said.
// Hashes and signatures cover the text as it came, so nothing is serialised again. See docs/auditors/format.md.

import { createHash, createPublicKey, verify } from "node:crypto";
import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";

export interface SealedLink {
  link: string;
  signature: string;
  payload: string;
}

interface Key {
  id: string;
  role: string;
  public_key: string;
  first_position: number;
  last_position?: number;
}

interface Link {
  proposal_id: string;
  log_position: number;
  step: string;
  status: string;
  actor: { id: string };
  statement: {
    fingerprint?: string;
    nonce?: string;
    decision?: string;
    quorum?: number;
    self_approval?: boolean;
  };
  previous?: string;
  input_hash?: string;
  output_hash: string;
  key_id: string;
}

interface Expected {
  id: string;
  action: string;
  params: object;
  /** The proposal that a person's edit replaced with this one. */
  editOf?: string;
  nonce: string;
}

const SIGNED_BY: Record<string, string> = {
  request: "intake",
  propose: "intake",
  review: "review",
  rule: "policy",
  claim: "execution",
};
const APPROVED_CHAIN =
  /^request:received propose:(received rule|pending( review:pending)* review):approved claim:executing$/;

/** Reads the file that `relaine keys show` prints. */
export function readTrust(path: string): Key[] {
  return JSON.parse(readFileSync(path, "utf8")).keys;
}

/** The parameters in the signed snapshot. Throws unless the envelope approves this call, for this claim. */
export function approvedParams(envelope: SealedLink[], trust: Key[], expected: Expected): unknown {
  const links = envelope.map((sealed) => signedLink(sealed, trust));
  links.forEach((link, n) => {
    const previous = n ? digest("link", envelope[n - 1].link) : undefined;
    const follows = link.previous === previous && link.input_hash === links[n - 1]?.output_hash;
    check(follows && link.proposal_id === expected.id, "a link is out of place");
  });
  check(APPROVED_CHAIN.test(links.map((it) => `${it.step}:${it.status}`).join(" ")), "it holds no approval");

  const [request, snapshot] = envelope.map((sealed) => JSON.parse(sealed.payload));
  const [, proposed, ...later] = links;
  const [decision, claim] = later.slice(-2);
  check(later.every((it) => it.statement.fingerprint === proposed.output_hash), "it approves another snapshot");
  check(claim.statement.nonce === expected.nonce, "it ends with another claim");

  if (decision.step === "review") {
    const { quorum = Infinity, self_approval } = decision.statement;
    const voters = later.filter((it) => it.statement.decision === "approve").map((it) => it.actor.id);
    const counted = new Set(voters.filter((id) => self_approval || !snapshot.requesters.includes(id)));
    check(counted.size >= Math.max(quorum, 1), "too few people approved");
  } else {
    check(!(snapshot.supersedes || snapshot.cost), "a rule approved what needs a person");
  }

  // The request has the parameters as they were sent. The snapshot adds the operator's defaults.
  const isOurs = expected.editOf
    ? snapshot.supersedes === expected.editOf
    : isDeepStrictEqual(request.params, expected.params);
  check(isOurs && snapshot.action.toLowerCase() === expected.action.toLowerCase(), "it is for another call");
  return snapshot.params;
}

function signedLink(sealed: SealedLink, trust: Key[]): Link {
  const link: Link = JSON.parse(sealed.link);
  const key = trust.find((it) => it.id === link.key_id && it.role === SIGNED_BY[link.step]);
  const at = link.log_position;
  check(key && key.first_position <= at && at <= (key.last_position ?? at), "a key is not trusted");

  const x = Buffer.from(key.public_key, "hex").toString("base64url");
  const publicKey = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
  const signature = Buffer.from(sealed.signature, "hex");
  check(verify(null, labelled("link", sealed.link), publicKey, signature), "a signature is wrong");

  const label = link.step === "propose" ? "snapshot" : "payload";
  check(digest(label, sealed.payload) === link.output_hash, "a payload was changed");
  return link;
}

function labelled(label: string, text: string): Buffer {
  return Buffer.from(`relaine/${label}/v1\n${text}`);
}

function digest(label: string, text: string): string {
  return createHash("sha256").update(labelled(label, text)).digest("hex");
}

function check(holds: unknown, fault: string): asserts holds {
  if (!holds) throw new Error(`The envelope does not hold: ${fault}. Nothing ran.`);
}
