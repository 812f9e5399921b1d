// Lays out two packages for `npm pack`: node stage.mjs TARGET BINARY FOLDER
// FOLDER/platform holds the binary for one platform. FOLDER/launcher is the same for all.
import { execFileSync } from "node:child_process"
import { cpSync, writeFileSync } from "node:fs"
import { join } from "node:path"

/** @typedef {{ os: string[], cpu: string[], libc?: string[] }} Platform */

/** @type {Record<string, Platform>} By Rust's name for it. */
const PLATFORMS = {
  "x86_64-unknown-linux-gnu": { os: ["linux"], cpu: ["x64"], libc: ["glibc"] },
  "aarch64-unknown-linux-gnu": { os: ["linux"], cpu: ["arm64"], libc: ["glibc"] },
  "x86_64-apple-darwin": { os: ["darwin"], cpu: ["x64"] },
  "aarch64-apple-darwin": { os: ["darwin"], cpu: ["arm64"] },
}

const [, , target, binary, folder] = process.argv
const platform = PLATFORMS[target]
if (!platform) throw new Error(`there is no npm package for ${target}, only for ${Object.keys(PLATFORMS).join(", ")}`)

/** @type {{ packages: { name: string, version: string, description: string, license: string }[] }} */
const { packages } = JSON.parse(execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"], { encoding: "utf8" }))
const [{ version, description, license }] = packages.filter(({ name }) => name === "permcheck")

// npm accepts a package from a workflow only if it names that workflow's repository.
const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: path } = process.env
const repository = server && path ? { type: "git", url: `git+${server}/${path}.git` } : undefined

/** @param {Platform} platform */
const packageName = ({ os, cpu }) => `permcheck-${os[0]}-${cpu[0]}`

/**
 * @param {string} part
 * @param {{ name: string } & Record<string, unknown>} fields Those of its package.json that the other lacks.
 * @param {Record<string, string>} files The source of each file, by its path in the package.
 */
function stage(part, fields, files) {
  const all = { "LICENSE-MIT": "LICENSE-MIT", "LICENSE-APACHE": "LICENSE-APACHE", ...files }
  for (const [name, source] of Object.entries(all)) cpSync(source, join(folder, part, name))
  const manifest = { ...fields, version, description, license, repository }
  writeFileSync(join(folder, part, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`)
}

// Yarn would otherwise leave the binary in an archive, where it cannot be started.
stage("platform", { name: packageName(platform), ...platform, preferUnplugged: true }, { "bin/permcheck": binary })
stage(
  "launcher",
  {
    name: "permcheck",
    bin: { permcheck: "launcher.mjs" },
    engines: { node: ">=18" },
    optionalDependencies: Object.fromEntries(Object.values(PLATFORMS).map((each) => [packageName(each), version])),
  },
  { "launcher.mjs": "packaging/npm/launcher.mjs", "README.md": "README.md" },
)
