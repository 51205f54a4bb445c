//! End-to-end tests: the real `rowback` program against real servers. See docs/testing.md.

mod bad_input;
mod cases;
mod corpus;
mod ddl_corpus;
mod demo;
mod differential;
mod drift;
mod exclusions;
mod export;
mod files;
mod history_queries;
mod online_changes;
mod output;
mod refusals;
mod sakila;
mod schema_changes;
mod shop;
mod snapshot;
mod soak;
mod status;
mod stored_objects;
mod time_travel;
mod unlogged;
mod upkeep;
mod workloads;
