/** Bundles the dashboard's page into dist/dashboard, which ships in the package and the image. */
import { build } from "esbuild";

await build({
  entryPoints: ["app.tsx", "index.html", "icon.svg"].map((name) => `src/dashboard/${name}`),
  outdir: "dist/dashboard",
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  // Preact's licence asks that its notice go with every copy.
  banner: { js: "/*! Includes Preact, copyright Jason Miller, under the MIT licence. */" },
  logLevel: "warning",
});
