// Tells a denial from a crash. A plugin denies with an error that it makes; the engine and the system make the others.

const ENGINE_ERRORS = /** @type {const} */ (["TypeError", "ReferenceError", "RangeError", "SyntaxError", "URIError"])

/** @type {WeakSet<object>} */
const madeByCode = new WeakSet()

/** @param {object} error */
function noteMade(error) {
  madeByCode.add(error)
  return error
}

for (const name of ENGINE_ERRORS) {
  /** @type {ProxyHandler<Function>} */
  const handler = {
    construct: (target, args, newTarget) => noteMade(Reflect.construct(target, args, newTarget)),
    apply: (target, _, args) => noteMade(Reflect.construct(target, args)),
  }
  Reflect.set(globalThis, name, new Proxy(globalThis[name], handler))
}

/** @param {any} thrown */
export function isCrash(thrown) {
  const isOfEngine = ENGINE_ERRORS.some((name) => thrown instanceof globalThis[name]) && !madeByCode.has(thrown)
  const isOfSystem = typeof thrown?.errno === "number" || thrown instanceof ResolveMessage || thrown instanceof BuildMessage
  return isOfEngine || isOfSystem
}

/** @param {any} thrown */
export const describe = (thrown) => String(thrown?.message ?? thrown) || "an error with no message"
