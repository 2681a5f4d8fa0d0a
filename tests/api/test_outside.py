"""The OpenAPI document and the explorer, before others' tools. npm installs those into the build tree, once."""

import base64
import hashlib
import json
import re
import subprocess
import unittest

import npm
from browser import chromium
from http_calls import fetch
from programs import ProgramTest

TOOLS = npm.copy_of("api/outside")
SWAGGER = TOOLS / "node_modules/swagger-ui-dist"


def run(*command):
    return subprocess.run(command, cwd=TOOLS, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)


def tool(name, *arguments):
    return run(str(TOOLS / "node_modules/.bin" / name), *arguments)


def setUpModule():
    npm.install("api/outside")


class OutsideTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.url = self.enterContext(self.serving("typed_shop", str(SWAGGER))).urls[0]
        self.document = self.folder / "shop.json"
        self.document.write_bytes(fetch(self.url, "/v1/openapi.json").body)

    def succeeds(self, outcome):
        self.assertEqual(outcome.returncode, 0, outcome.stdout)
        return outcome.stdout

    def test_a_validator_accepts_the_document_and_refuses_a_broken_one(self):
        self.assertIn('"valid": true', self.succeeds(tool("validate-api", str(self.document))))
        self.document.write_text(self.document.read_text().replace('"in":"path"', '"in":"nowhere"'))
        self.assertNotEqual(tool("validate-api", str(self.document)).returncode, 0)

    def test_a_generated_client_type_checks_and_calls_the_service(self):
        self.succeeds(tool("openapi-typescript", str(self.document), "--output", "shop.d.ts"))
        self.succeeds(tool("tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022",
                           "calls.ts"))
        base = self.url + json.loads(self.document.read_text())["servers"][0]["url"]
        self.assertEqual(self.succeeds(run("node", "--no-warnings", "calls.js", base)), "all calls hold\n")

    def test_the_explorer_makes_a_call_in_chromium(self):
        fetch(self.url, "/v1/orders", "POST", json.dumps({"sku": "<b>pen</b>", "quantity": 2}).encode())
        with chromium(self.folder / "profile") as browser:
            browser.open_tab(self.url + "/v1/docs")
            operation = "#operations-orders-listOrders"
            browser.call("POST", browser.find(f"{operation} .opblock-summary-control") + "/click")
            # The button is there before the parameters are, and moves down when they come.
            browser.find(f'{operation} [data-param-name="limit"] input[value="20"]')
            browser.call("POST", browser.find(f"{operation} .execute") + "/click")
            shown = browser.text_of(".live-responses-table .highlight-code pre")
            self.assertEqual([each["sku"] for each in json.loads(shown)["items"]], ["<b>pen</b>"])
            self.assertEqual(browser.call("GET", "/title"), "Shop")
            asked = [event["request"]["url"] for event in browser.events("Network.requestWillBeSent")]
            self.assertIn(self.url + "/v1/orders?limit=20", asked)
            self.assertEqual([url for url in asked if url.startswith("http") and not url.startswith(self.url)], [])

    def test_the_pinned_hashes_are_those_of_the_release(self):
        version = json.loads((SWAGGER / "package.json").read_text())["version"]
        page = fetch(self.url, "/v1/docs-from-afar").body.decode()
        links = re.findall(r'"https://[^"]*@([^/"]+)/([^"]+)" crossorigin="anonymous" integrity="sha384-([^"]+)"', page)
        self.assertEqual(len(links), page.count("https://"))
        self.assertEqual(links, [
            (version, name, base64.b64encode(hashlib.sha384((SWAGGER / name).read_bytes()).digest()).decode())
            for name in ("swagger-ui.css", "swagger-ui-bundle.js")])


if __name__ == "__main__":
    unittest.main()
