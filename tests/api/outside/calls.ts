// Calls the shop through the types that were generated from its document.
import createClient from "openapi-fetch";
import type { components, paths } from "./shop.js";

declare const process: { argv: string[] };
const client = createClient<paths>({ baseUrl: process.argv[2] });

function expect(found: unknown, wanted: unknown): void {
  if (JSON.stringify(found) !== JSON.stringify(wanted)) throw new Error(JSON.stringify({ found, wanted }));
}

const made = await client.POST("/orders", { body: { sku: "pen", quantity: 2 } });
const id: number = made.data!.id;
const found = await client.GET("/orders/{id}", { params: { path: { id } } });
const state: "open" | "shipped" = found.data!.state;
expect([made.response.status, state, found.data!.placedAt], [201, "open", "1970-01-01T00:00:00Z"]);

const listed = await client.GET("/orders", { params: { query: { limit: 1, state: ["open", "shipped"] } } });
expect(listed.data!.items.map((each) => each.sku), ["pen"]);

const refused = await client.POST("/orders", { body: { sku: "pen", quantity: 0 } });
expect(refused.error!.errors, [{ in: "body", pointer: "/quantity", detail: "must be from 1 to 1000" }]);

const leaf: components["schemas"]["category"] = {
  name: "ink", children: [], prices: { blue: 250 }, shelves: [1, 2], size: [0.5, 2], label: true, since: "2024-02-29",
  extra: { any: [null] },
};
const tree = { ...leaf, children: [leaf], label: "all" };
expect((await client.PUT("/categories/{name}", { params: { path: { name: "a/b" } }, body: tree })).data, tree);

expect((await client.DELETE("/admin/orders")).error!.status, 401);
expect((await client.DELETE("/admin/orders", { headers: { Authorization: "Bearer sesame" } })).response.status, 204);

// The types are more than `any`.
export function mistakes(): void {
  // @ts-expect-error
  client.POST("/orders", { body: { sku: "pen", quantity: "2" } });
  // @ts-expect-error
  client.POST("/orders", { body: { quantity: 2 } });
  // @ts-expect-error
  client.GET("/orders", { params: { query: { state: ["lost"] } } });
}

console.log("all calls hold");
