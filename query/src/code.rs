//! MySQL's numbers and SQL states for errors, by which programs tell them apart.

use std::fmt::Display;

use crate::Error;

macro_rules! codes {
    ($($name:ident $number:literal $state:literal,)*) => {
        /// One of MySQL's kinds of error.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = concat!("Error ", $number, ", in SQL state ", $state, ".")] $name = $number,)*
        }

        impl Code {
            /// The five characters of the SQL state.
            pub fn sql_state(self) -> &'static str {
                match self {
                    $(Self::$name => $state,)*
                }
            }
        }
    };
}

codes! {
    OutOfMemory 1037 "HY001",
    TooManyConnections 1040 "08004",
    BadHandshake 1043 "08S01",
    DatabaseDenied 1044 "42000",
    AccessDenied 1045 "28000",
    NoDatabase 1046 "3D000",
    UnknownCommand 1047 "08S01",
    UnknownDatabase 1049 "42000",
    UnknownTable 1051 "42S02",
    AmbiguousColumn 1052 "23000",
    UnknownColumn 1054 "42S22",
    NotGrouped 1055 "42000",
    CannotGroup 1056 "42000",
    DuplicateColumn 1060 "42S21",
    Syntax 1064 "42000",
    EmptyQuery 1065 "42000",
    DuplicateAlias 1066 "42000",
    NoSuchConnection 1094 "HY000",
    KillDenied 1095 "HY000",
    NoTables 1096 "HY000",
    Other 1105 "HY000",
    MisplacedAggregate 1111 "HY000",
    UnknownCharacterSet 1115 "42000",
    TooManyTables 1116 "HY000",
    AggregateWithoutGroup 1140 "42000",
    TableDenied 1142 "42000",
    NoSuchTable 1146 "42S02",
    PacketTooLarge 1153 "08S01",
    PacketsOutOfOrder 1156 "08S01",
    UnknownVariable 1193 "HY000",
    WrongArguments 1210 "HY000",
    DifferentColumnCounts 1222 "21000",
    PrivilegeDenied 1227 "42000",
    WrongVariableValue 1231 "42000",
    NotSupported 1235 "42000",
    LogUnavailable 1236 "HY000",
    OperandColumns 1241 "21000",
    SubqueryRows 1242 "21000",
    UnknownStatement 1243 "HY000",
    DerivedNeedsAlias 1248 "42000",
    CollationMismatch 1253 "42000",
    MixedCollations 1267 "HY000",
    UnknownCollation 1273 "HY000",
    ReadOnly 1290 "HY000",
    UnknownTimeZone 1298 "HY000",
    InvalidCharacters 1300 "HY000",
    DoesNotExist 1305 "42000",
    Interrupted 1317 "70100",
    NoSuchTrigger 1360 "HY000",
    NoLog 1381 "HY000",
    TooManyPlaceholders 1390 "HY000",
    NoOpenCursor 1421 "HY000",
    TooManyStatements 1461 "42000",
    WrongValue 1525 "HY000",
    ArgumentCount 1582 "42000",
    OutOfRange 1690 "22003",
    MalformedGtidSet 1772 "HY000",
    MalformedPacket 1835 "HY000",
    Timeout 3024 "HY000",
    OrderNotSelected 3065 "HY000",
    InsecureTransport 3159 "HY000",
    MisplacedWindow 3593 "HY000",
    RecursionDepth 3636 "HY000",
    Idle 4031 "HY000",
}

impl Code {
    /// 1054 for an unknown column.
    pub fn number(self) -> u16 {
        self as u16
    }

    pub(crate) fn error(self, message: impl Display) -> Error {
        Error::Sql(self, message.to_string())
    }
}
