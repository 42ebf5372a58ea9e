// The HTTP API. The token travels in the Authorization header and nowhere else.

const TOKEN = "glas.token";

export class ApiError extends Error {
  constructor({ code, message, hint }, status = 0) {
    super(message);
    Object.assign(this, { code, hint, status });
  }
}

const unreachable = () =>
  new ApiError({
    code: "unreachable",
    message: "the server cannot be reached",
    hint: "check your connection, and that the server is running",
  });

/** Whether an error lasts only while the server is away. */
export const isPassing = ({ code, status }) => code === "unreachable" || status === 503;

/** Fires `reached` at each good answer, and `rejected` when the server no longer takes the token. */
export const connection = new EventTarget();

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function keepToken(value, lasting) {
  (lasting ? localStorage : sessionStorage).setItem(TOKEN, value);
}

export function forgetToken() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN);
}

/** A tag for paths whose values are escaped. */
export const path = (pieces, ...values) => String.raw(pieces, ...values.map(encodeURIComponent));

/** `address` with those of `fields` that have a value. */
export function query(address, fields) {
  const search = new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
  return search.size ? `${address}?${search}` : address;
}

export async function request(address, { bearer = token(), headers, ...options } = {}) {
  const response = await fetch(`v1/${address}`, {
    ...options,
    headers: { ...headers, authorization: `Bearer ${bearer}` },
    cache: "no-store",
    redirect: "error",
  }).catch(() => {
    throw unreachable();
  });
  if (response.ok) {
    connection.dispatchEvent(new Event("reached"));
    return response;
  }
  if (response.status === 401 && bearer && bearer === token())
    connection.dispatchEvent(new Event("rejected"));
  const body = await response.json().catch(() => null);
  // A proxy answers so for a server that is away.
  if (!body?.error && [502, 503, 504].includes(response.status)) throw unreachable();
  const error = body?.error?.message
    ? body.error
    : { message: `the server answered ${response.status}` };
  throw new ApiError(error, response.status);
}

export const get = async (address, options) =>
  (await request(address, options)).json().catch(() => Promise.reject(unreachable()));

export const post = (address, body) =>
  get(address, {
    method: "POST",
    headers: body && { "content-type": "application/json" },
    body: body && JSON.stringify(body),
  });

/** Each item of a list, a page at a time. */
export async function* each(address, fields = {}) {
  let after = null;
  do {
    const page = await get(query(address, { ...fields, limit: 100, after }));
    yield* page.items;
    after = page.next;
  } while (after);
}

export const profiles = async () => (await get("profiles")).items;

/** With a `refusal` also for what the server lacks, such as a key or an agent. */
export const checkedProfiles = async () => (await get("profiles?check=true")).items;
