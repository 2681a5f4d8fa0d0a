// Posts Node's FormData to the URL that is given, with the file that is given, and prints the answer.
"use strict";

const { readFileSync } = require("node:fs");

const [url, path, filename] = process.argv.slice(2);
const form = new FormData();
form.append("note", "é & more");
form.append("upload", new Blob([readFileSync(path)]), filename);
fetch(url, { method: "POST", body: form })
  .then((response) => response.text())
  .then(console.log);
