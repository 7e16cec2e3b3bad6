// The API speaks to programmers. These are the same things in an operator's words.

const REFUSALS = {
  away: "The server did not answer. What you entered is still here: try again when it is back.",
  overloaded: "The server is busy. Try again in a moment.",
  unauthorized: "That key is unknown, revoked or expired.",
  no_hand: "No open palm can be seen. Show the inside of one whole hand, in good light.",
  duplicate_palm: "This palm is already enrolled under another id.",
  id_taken: "Somebody else has this id.",
  too_many_palms: "This person has two palms already.",
  palm_full: "This palm has no room for more pictures. Remove some on the person's page first.",
  unknown_subject: "Nobody has this id. They may have been renamed or erased.",
  body_too_large: "The pictures are too large to send together. Send fewer, or smaller ones.",
};

const FIELDS = { subject_id: "The id", name: "The name", metadata: "The details", groups: "A group" };

// The server's own advice is shown, except where it names a field of the API.
const ADVICE = { not_a_palm: "This is not a palm: show the inside of one open hand." };

/** The most pressing thing to change about a capture, if there is one. */
export const adviceOn = ({ advice, quality }) => ADVICE[quality.reasons[0]?.code] ?? advice;

export function explain(error) {
  if (error.code === "poor_quality")
    return ADVICE[error.reasons.find((code) => code in ADVICE)] ?? error.message;
  if (error.code !== "invalid_request") return REFUSALS[error.code] ?? error.message;
  return error.message.replace(/^(?:\w+\.)?([a-z_]+)[.\d]*: (?=must)/, (whole, name) =>
    name in FIELDS ? `${FIELDS[name]} ` : whole,
  );
}

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

/** `no_match` as "No match". */
export const plain = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

export const handName = (hand) => (hand ? `${plain(hand)} hand` : "Palm");

/** The console keeps a person's name in their metadata, under `name`. */
export const nameOf = ({ subject_id, metadata }) =>
  (typeof metadata?.name === "string" && metadata.name.trim()) || subject_id;

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
