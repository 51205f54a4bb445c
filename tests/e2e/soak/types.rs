//! Random column types, as SQL, and the family that a type belongs to.

use rowback_tests::Flavor;

use super::dice::Dice;

pub(super) const LABELS: [&str; 6] = ["red", "green", "blue", "two words", "0", "Zed"];
const INTEGERS: [&str; 5] = ["tinyint", "smallint", "mediumint", "int", "bigint"];
const CHARSETS: &str = "armscii8 ascii big5 cp1250 cp1251 cp1256 cp1257 cp850 cp852 cp866 cp932 dec8 eucjpms euckr \
    gb2312 gbk geostd8 greek hebrew hp8 keybcs2 koi8r koi8u latin1 latin2 latin5 latin7 macce macroman sjis swe7 tis620 \
    ucs2 ujis utf16 utf16le utf32 utf8 utf8mb4";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Integer,
    Decimal,
    Float,
    Bit,
    Year,
    Date,
    Time,
    Text,
    Binary,
    Enum,
    Set,
    Json,
    Geometry,
    Vector,
    Uuid,
    Address,
}

impl Family {
    pub(super) fn of(data_type: &str) -> Self {
        match base_name(data_type) {
            name if INTEGERS.contains(&name) => Self::Integer,
            "decimal" => Self::Decimal,
            "float" | "double" => Self::Float,
            "bit" => Self::Bit,
            "year" => Self::Year,
            "date" | "datetime" | "timestamp" => Self::Date,
            "time" => Self::Time,
            "enum" => Self::Enum,
            "set" => Self::Set,
            "json" => Self::Json,
            // MariaDB's JSON.
            "longtext" if data_type.ends_with("utf8mb4_bin") => Self::Json,
            "geometry" | "point" => Self::Geometry,
            "vector" => Self::Vector,
            "uuid" => Self::Uuid,
            "inet6" => Self::Address,
            name if name.ends_with("binary") || name.ends_with("blob") => Self::Binary,
            _ => Self::Text,
        }
    }
}

pub(super) fn base_name(data_type: &str) -> &str {
    data_type.split(['(', ' ']).next().unwrap_or(data_type)
}

/// Whether every server lets it have a constant default.
pub(super) fn takes_default(data_type: &str) -> bool {
    let name = base_name(data_type);
    !(name.ends_with("text") || name.ends_with("blob") || ["json", "geometry", "point", "vector"].contains(&name))
}

impl Dice {
    pub(super) fn key_type(&mut self) -> String {
        match self.between(0..=if self.weaves_keys { 9 } else { 19 }) {
            0..=7 => self.integer_type(),
            8..=13 => {
                format!("{}({}){}", self.one_of(["varchar", "varchar", "char"]), self.between(6..=70), self.collation())
            }
            14 => format!("{}(8)", self.one_of(["binary", "varbinary"])),
            15 => self.one_of(["decimal(6,2)", "decimal(40,10)", "double", "float"]).into(),
            16 | 17 => self.temporal_type(),
            18 => self.one_of(["bit(9)", "year"]).into(),
            _ => self.labelled_type("enum"),
        }
    }

    pub(super) fn any_type(&mut self) -> String {
        match self.between(0..=19) {
            0..=2 => self.integer_type(),
            3 | 4 => {
                let digits = self.between(1..=65);
                format!("decimal({digits},{}){}", self.between(0..=digits.min(30)), self.maybe(10, " unsigned"))
            }
            5 => self.one_of(["float", "double", "double", "float(9,3)", "double(20,6)"]).into(),
            6 => format!("bit({})", self.between(1..=64)),
            7..=9 => self.temporal_type(),
            10 | 11 => format!("{}({}){}", self.one_of(["varchar", "char"]), self.between(0..=255), self.charset()),
            12 => format!("{}text{}", self.one_of(["tiny", "", "medium", "long"]), self.charset()),
            13 => format!("{}({})", self.one_of(["binary", "varbinary"]), self.between(0..=255)),
            14 => format!("{}blob", self.one_of(["tiny", "", "medium", "long"])),
            15 => self.labelled_type("enum"),
            16 => self.labelled_type("set"),
            17 | 18 => "json".into(),
            _ => self.rare_type().into(),
        }
    }

    /// A type that holds all that `data_type` does, where there is one.
    pub(super) fn wider_type(&mut self, data_type: &str) -> String {
        let collation = data_type.find(" COLLATE").map_or("", |start| &data_type[start..]);
        match (Family::of(data_type), base_name(data_type)) {
            (Family::Integer, _) if data_type.contains("unsigned") => {
                self.one_of(["bigint unsigned", "decimal(22,1)"]).into()
            }
            (Family::Integer, _) => self.one_of(["bigint", "decimal(22,1)"]).into(),
            (Family::Decimal, _) => "decimal(65,30)".into(),
            (Family::Float, _) => "double".into(),
            (Family::Bit, _) => "bit(64)".into(),
            (Family::Date, "timestamp") => "timestamp(6)".into(),
            (Family::Date, _) => "datetime(6)".into(),
            (Family::Time, _) => "time(6)".into(),
            (Family::Text, "char" | "varchar") => format!("{}{collation}", self.one_of(["varchar(300)", "text"])),
            (Family::Text, _) => self.one_of(["mediumtext CHARSET utf8mb4", "longtext CHARSET utf16"]).into(),
            (Family::Binary, _) => "longblob".into(),
            (Family::Enum | Family::Set, _) if self.chance(50) => {
                data_type.replacen(')', &format!(",'{}')", self.new_name("l")), 1)
            }
            (Family::Enum | Family::Set, _) => data_type.replacen('(', &format!("('{}',", self.new_name("l")), 1),
            _ => data_type.into(),
        }
    }

    /// For a key: mostly one that ignores case, accents or trailing spaces.
    pub(super) fn collation(&mut self) -> String {
        let own = if self.flavor.is_modern_mysql() { "utf8mb4_0900_ai_ci" } else { "utf8mb4_unicode_520_ci" };
        let usual =
            ["utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_bin", "utf8_general_ci", "latin1_swedish_ci", own];
        match self.between(0..=19) {
            0..=4 => String::new(),
            5 => self.charset(),
            _ => format!(" COLLATE {}", self.one_of(usual)),
        }
    }

    pub(super) fn charset(&mut self) -> String {
        let charsets = CHARSETS.split_whitespace().chain((!self.is_mariadb()).then_some("gb18030"));
        let charset = self.any(charsets).filter(|_| self.chance(70));
        charset.map(|charset| format!(" CHARSET {charset}")).unwrap_or_default()
    }

    fn integer_type(&mut self) -> String {
        format!("{}{}{}", self.one_of(INTEGERS), self.maybe(35, " unsigned"), self.maybe(3, " zerofill"))
    }

    fn temporal_type(&mut self) -> String {
        match self.one_of(["date", "datetime", "timestamp", "time"]) {
            "date" => "date".into(),
            name => format!("{name}({})", self.between(0..=6)),
        }
    }

    fn labelled_type(&mut self, name: &str) -> String {
        format!("{name}('{}')", LABELS[..self.between(3..=LABELS.len())].join("','"))
    }

    fn rare_type(&mut self) -> &'static str {
        match (self.flavor, self.chance(50)) {
            (Flavor::Mariadb, true) => self.one_of(["uuid", "inet6", "blob COMPRESSED", "varchar(200) COMPRESSED"]),
            (Flavor::Mysql96, true) => "vector(3)",
            _ => self.one_of(["geometry", "point", "year"]),
        }
    }
}
