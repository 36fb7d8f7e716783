// The scheduler's HTTP API, and the token that it may ask for.
import { $, fill } from "./dom.js";

const PATIENCE_MS = 60_000;
const SESSION_MS = 3_600_000;

/** What the scheduler answered, as opposed to a failure to reach it. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let signingIn = null;
let sessionEnd = 0;

async function send(method, path, { body, headers } = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`/v1/${path}`, {
    method,
    headers: {
      ...headers,
      ...(body && { "Content-Type": "application/json" }),
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("the scheduler does not answer");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const answer = await response.json().catch(() => null);
  throw new Refusal(response.status, answer?.error?.message ?? `HTTP ${response.status}`);
}

/** The session's cookie is for videos, which can't send the token themselves. */
async function openSession() {
  await send("POST", "session");
  sessionEnd = Date.now() + SESSION_MS;
}

function signIn() {
  const dialog = $("#sign-in");
  const form = $("form", dialog);
  dialog.onclose = () => dialog.showModal();
  dialog.showModal();
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      sessionStorage.setItem("token", form.elements.token.value.trim());
      try {
        await openSession();
      } catch (error) {
        sessionStorage.removeItem("token");
        fill(form, { refusal: error.status === 401 ? "That is not the token." : error.message });
        return;
      }
      form.reset();
      fill(form, { refusal: "" });
      dialog.onclose = signingIn = null;
      dialog.close();
      resolve();
    };
  });
}

async function signedIn(attempt) {
  try {
    return await attempt();
  } catch (error) {
    if (error.status !== 401) throw error;
    await (signingIn ??= signIn());
    return attempt();
  }
}

export async function keepSession() {
  if (Date.now() >= sessionEnd) await signedIn(openSession);
}

/** Leaves out the parameters that have no value. */
export function get(path, parameters = {}) {
  const query = String(
    new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)),
  );
  return signedIn(() => send("GET", query ? `${path}?${query}` : path));
}

export const post = (path, options) => signedIn(() => send("POST", path, options));
