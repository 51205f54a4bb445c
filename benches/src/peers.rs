//! The peers. What they are given comes from MySQL's own tools, never from Rowback.

mod change_log;
pub(crate) mod duckdb;
pub(crate) mod mariadb;
pub(crate) mod mysql;
