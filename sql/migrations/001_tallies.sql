-- Tallies and the tables measured from them. tallies/schema.py says what a row of each tally stands for.
CREATE SCHEMA internal;
CREATE TABLE internal.migrations (number INTEGER NOT NULL, applied_at TIMESTAMPTZ NOT NULL);
CREATE TABLE internal.facts (monitor VARCHAR NOT NULL, name VARCHAR NOT NULL, value VARCHAR NOT NULL);
