// The pages' only script. A form that has a `passkey` field is first posted, as it was submitted,
// to its action plus /challenge. The gateway answers with a passkey to create or a signature to
// get. The result goes into the form, which is then submitted.

const bytes = (text) =>
  Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (it) => it.charCodeAt(0));

const base64url = (buffer) =>
  btoa(String.fromCharCode(...new Uint8Array(buffer)))
    .replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

const descriptors = (list) => list.map((it) => ({ ...it, id: bytes(it.id) }));

const REASONS = {
  NotAllowedError: "No passkey was given: it was cancelled, took too long, or is not on this device.",
  InvalidStateError: "This device already has a passkey of yours.",
  SecurityError: "This browser allows no passkeys at this address.",
  NotSupportedError: "This browser or device cannot use passkeys.",
};

// Not `toJSON()`, which older browsers and some password managers lack.
function serialise({ id, response }, members) {
  const clientDataJSON = base64url(response.clientDataJSON);
  return JSON.stringify({ id, response: { clientDataJSON, ...members } });
}

async function create(options) {
  const credential = await navigator.credentials.create({
    publicKey: {
      ...options,
      challenge: bytes(options.challenge),
      user: { ...options.user, id: bytes(options.user.id) },
      excludeCredentials: descriptors(options.excludeCredentials),
    },
  });
  return serialise(credential, {
    authenticatorData: base64url(credential.response.getAuthenticatorData()),
    publicKey: base64url(credential.response.getPublicKey()),
    publicKeyAlgorithm: credential.response.getPublicKeyAlgorithm(),
  });
}

async function sign(options) {
  const credential = await navigator.credentials.get({
    publicKey: {
      ...options,
      challenge: bytes(options.challenge),
      allowCredentials: descriptors(options.allowCredentials),
    },
  });
  const { authenticatorData, signature, userHandle } = credential.response;
  return serialise(credential, {
    authenticatorData: base64url(authenticatorData),
    signature: base64url(signature),
    userHandle: userHandle && base64url(userHandle),
  });
}

async function nextStep(form, button) {
  const url = new URL(form.getAttribute("action"), location.href);
  url.pathname += "/challenge";
  const body = new URLSearchParams(new FormData(form));
  if (button?.name) body.append(button.name, button.value);
  const reply = await fetch(url, { method: "POST", body });
  const step = await reply.json().catch(() => null);
  if (reply.ok && step) return step;
  throw new Error(step?.message ?? "This page is out of date. Load it again.");
}

async function complete(form, button) {
  if (!window.PublicKeyCredential) throw new Error(REASONS.NotSupportedError);
  const { passkey, registration } = form.elements;
  passkey.value = "";
  if (registration) registration.value = "";
  let step = await nextStep(form, button);
  if (step.create) {
    registration.value = await create(step.create);
    step = await nextStep(form, button);
  }
  if (step.get) passkey.value = await sign(step.get);
}

function report(form, error) {
  const notice = document.createElement("p");
  notice.className = "notice bad passkey";
  notice.setAttribute("role", "alert");
  notice.textContent = REASONS[error.name] ?? error.message;
  form.prepend(notice);
}

let isBusy = false;
let isSigned = false;

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  // A button with an action of its own, such as one that rejects, needs no passkey.
  if (isSigned || !form.elements.passkey || button?.hasAttribute("formaction")) return;
  event.preventDefault();
  if (isBusy) return;
  isBusy = true;
  form.querySelector(".passkey[role=alert]")?.remove();
  try {
    await complete(form, button);
    isSigned = true;
    form.requestSubmit(button);
  } catch (error) {
    report(form, error);
    isBusy = false;
  } finally {
    isSigned = false;
  }
});

// A form stays busy while its answer loads, so a page that is shown again must be released.
addEventListener("pageshow", () => (isBusy = false));

if (window.PublicKeyCredential) {
  for (const form of document.querySelectorAll("form.passkey[hidden]")) form.hidden = false;
}
