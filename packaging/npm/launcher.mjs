#!/usr/bin/env node
// Runs the permcheck binary from the package for this platform, and ends as that does.
import { spawn } from "node:child_process"
import { createRequire } from "node:module"
import { constants } from "node:os"
import { isatty } from "node:tty"

const platformPackage = `permcheck-${process.platform}-${process.arch}`

/**
 * Exits with permcheck's status for a run in which nothing could be judged.
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`)
  process.exit(2)
}

/** @returns {string} */
function findBinary() {
  try {
    return createRequire(import.meta.url).resolve(`${platformPackage}/bin/permcheck`)
  } catch {
    return fail(
      `the package ${platformPackage} is not installed. There is one for Linux with glibc and for macOS, on x64 and arm64.\n` +
        "  On those, install permcheck again without --omit=optional. Elsewhere, build it with cargo.",
    )
  }
}

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" })
// permcheck ends its subjects on each of these signals, so it must get them too. A terminal sends it
// Ctrl-C directly, and on a second one `fuzz` would leave out its report.
process.on("SIGINT", () => isatty(0) || isatty(2) || child.kill("SIGINT"))
process.on("SIGTERM", () => child.kill("SIGTERM"))
process.on("SIGHUP", () => child.kill("SIGHUP"))
child.on("error", (error) => fail(`cannot start the binary of ${platformPackage}: ${error.message}`))
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code))
