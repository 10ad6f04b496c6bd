CREATE TABLE customers (
  id           text PRIMARY KEY,
  credit_cents bigint NOT NULL DEFAULT 0
);

CREATE TABLE orders (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer text NOT NULL REFERENCES customers,
  state    text NOT NULL DEFAULT 'open'
);

INSERT INTO customers (id) VALUES ('c-1'), ('c-2');
INSERT INTO orders (customer) SELECT 'c-1' FROM generate_series(1, 3);
INSERT INTO orders (customer) SELECT 'c-2' FROM generate_series(1, 21);
