// Bundles the panel into the Python package, with the licence of everything that the bundle holds.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = "../leaklint/display/static";
const { metafile } = await build({
  entryPoints: ["src/loader.ts", "src/runtime.ts"],
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  legalComments: "none",
  metafile: true,
});

const folders = Object.values(metafile.outputs)
  .flatMap((output) => Object.keys(output.inputs))
  .flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []);

const notices = [...new Set(folders)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} has no licence file`);
  const terms = readFileSync(`${folder}/${file}`, "utf8").replaceAll("\r\n", "\n").trim();
  return `${name} ${version} (${license})\n\n${terms}\n`;
});
writeFileSync(
  `${outdir}/THIRD-PARTY-LICENSES.txt`,
  ["runtime.js bundles the following packages.\n", ...notices].join(`\n${"-".repeat(80)}\n\n`),
);
