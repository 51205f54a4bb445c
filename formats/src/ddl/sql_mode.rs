//! The bits of [`Context::sql_mode`](super::Context::sql_mode) that bear on DDL, and the names of all.

use crate::Flavor;

pub(crate) const REAL_AS_FLOAT: u64 = 1;
pub(crate) const PIPES_AS_CONCAT: u64 = 1 << 1;
pub const ANSI_QUOTES: u64 = 1 << 2;
pub const ORACLE: u64 = 1 << 9;
pub(crate) const MAXDB: u64 = 1 << 12;
pub const NO_BACKSLASH_ESCAPES: u64 = 1 << 20;
pub const STRICT_TRANS_TABLES: u64 = 1 << 21;
pub(crate) const STRICT_ALL_TABLES: u64 = 1 << 22;
/// Either strict mode.
pub(crate) const STRICT: u64 = STRICT_TRANS_TABLES | STRICT_ALL_TABLES;
pub(crate) const NO_ZERO_IN_DATE: u64 = 1 << 23;
pub(crate) const NO_ZERO_DATE: u64 = 1 << 24;
pub(crate) const ALLOW_INVALID_DATES: u64 = 1 << 25;
pub(crate) const PAD_CHAR_TO_FULL_LENGTH: u64 = 1 << 31;
/// MariaDB only.
pub(crate) const EMPTY_STRING_IS_NULL: u64 = 1 << 32;
/// MariaDB only.
pub(crate) const TIME_ROUND_FRACTIONAL: u64 = 1 << 34;
/// MySQL only.
pub(crate) const TIME_TRUNCATE_FRACTIONAL: u64 = 1 << 32;

/// From the lowest bit up.
const SHARED_NAMES: [&str; 32] = [
    "REAL_AS_FLOAT",
    "PIPES_AS_CONCAT",
    "ANSI_QUOTES",
    "IGNORE_SPACE",
    "IGNORE_BAD_TABLE_OPTIONS",
    "ONLY_FULL_GROUP_BY",
    "NO_UNSIGNED_SUBTRACTION",
    "NO_DIR_IN_CREATE",
    "POSTGRESQL",
    "ORACLE",
    "MSSQL",
    "DB2",
    "MAXDB",
    "NO_KEY_OPTIONS",
    "NO_TABLE_OPTIONS",
    "NO_FIELD_OPTIONS",
    "MYSQL323",
    "MYSQL40",
    "ANSI",
    "NO_AUTO_VALUE_ON_ZERO",
    "NO_BACKSLASH_ESCAPES",
    "STRICT_TRANS_TABLES",
    "STRICT_ALL_TABLES",
    "NO_ZERO_IN_DATE",
    "NO_ZERO_DATE",
    "ALLOW_INVALID_DATES",
    "ERROR_FOR_DIVISION_BY_ZERO",
    "TRADITIONAL",
    "NO_AUTO_CREATE_USER",
    "HIGH_NOT_PRECEDENCE",
    "NO_ENGINE_SUBSTITUTION",
    "PAD_CHAR_TO_FULL_LENGTH",
];

/// What the modes that stand for several imply, as far as that bears on DDL.
const COMBINATIONS: [(&str, u64); 7] = [
    ("ANSI", ANSI_QUOTES | PIPES_AS_CONCAT | REAL_AS_FLOAT),
    ("DB2", ANSI_QUOTES | PIPES_AS_CONCAT),
    ("MAXDB", ANSI_QUOTES | PIPES_AS_CONCAT),
    ("MSSQL", ANSI_QUOTES | PIPES_AS_CONCAT),
    ("ORACLE", ANSI_QUOTES | PIPES_AS_CONCAT),
    ("POSTGRESQL", ANSI_QUOTES | PIPES_AS_CONCAT),
    ("TRADITIONAL", STRICT | NO_ZERO_IN_DATE | NO_ZERO_DATE),
];

/// What `@@sql_mode` shows for these bits.
pub(super) fn names(bits: u64, flavor: Flavor) -> String {
    named_bits(flavor).filter(|(_, bit)| bits & bit != 0).map(|(name, _)| name).collect::<Vec<_>>().join(",")
}

/// The bits that `SET sql_mode` makes of these names. One that the flavour lacks has none.
pub(crate) fn bits(names: &str, flavor: Flavor) -> u64 {
    let named = names.split(',').map(str::trim).flat_map(|name| {
        named_bits(flavor).chain(COMBINATIONS).filter(move |(mode, _)| name.eq_ignore_ascii_case(mode))
    });
    named.fold(0, |all, (_, bits)| all | bits)
}

fn named_bits(flavor: Flavor) -> impl Iterator<Item = (&'static str, u64)> {
    let higher: &'static [&str] = match flavor {
        Flavor::MySql => &["TIME_TRUNCATE_FRACTIONAL"],
        Flavor::MariaDb => &["EMPTY_STRING_IS_NULL", "SIMULTANEOUS_ASSIGNMENT", "TIME_ROUND_FRACTIONAL"],
    };
    SHARED_NAMES.iter().chain(higher).enumerate().map(|(shift, name)| (*name, 1 << shift))
}
