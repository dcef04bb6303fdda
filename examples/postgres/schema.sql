-- order_id is not unique, so an order that is handled twice shows as two rows.
CREATE TABLE IF NOT EXISTS payments (
    id bigserial PRIMARY KEY,
    order_id bigint NOT NULL,
    amount int NOT NULL
);

-- For each partition of the topic orders, the offset after the last order in payments.
CREATE TABLE IF NOT EXISTS positions (
    partition int PRIMARY KEY,
    next_offset bigint NOT NULL
);
