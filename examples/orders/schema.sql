CREATE TABLE tenants (name text PRIMARY KEY, password_hash text NOT NULL);

CREATE TABLE stock (
  tenant text REFERENCES tenants,
  sku text,
  units int NOT NULL CHECK (units >= 0),
  PRIMARY KEY (tenant, sku)
);

CREATE TYPE order_state AS ENUM ('taken', 'shipped');

CREATE TABLE orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  tenant text NOT NULL,
  sku text NOT NULL,
  quantity int NOT NULL,
  cents bigint NOT NULL,
  state order_state NOT NULL DEFAULT 'taken',
  FOREIGN KEY (tenant, sku) REFERENCES stock
);
CREATE INDEX ON orders (tenant, id);
CREATE INDEX ON orders (id) WHERE state = 'taken';

-- A notification is sent only if its transaction commits.
CREATE FUNCTION announce_order() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify('orders', to_json(NEW)::text);
  RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION announce_order();
