//! From the names that tables have on their shards to those of their unions.

use rowback_formats::TableName;

use crate::filter::{Pattern, is_system_schema};
use crate::{Error, Result};

/// In a route's target, it stands for the table's own database or name.
const SAME: &str = "*";

/// The first that matches a table counts. With none, it keeps its name.
pub(super) struct Routes(Vec<(Pattern, TableName)>);

impl Routes {
    pub(super) fn parse(texts: &[String], folds_names: bool) -> Result<Self> {
        let parse = |text: &String| {
            let wrong = || {
                Error::Usage(format!("`{text}` is not a route, such as shop_*.orders_*=shop.orders or shop_*.*=shop.*"))
            };
            let folded = if folds_names { text.to_lowercase() } else { text.clone() };
            let (pattern, (database, table)) =
                folded.split_once('=').and_then(|(from, to)| Some((from, to.split_once('.')?))).ok_or_else(wrong)?;
            let is_name =
                |name: &str| name == SAME || ((1..=64).contains(&name.chars().count()) && !name.contains('*'));
            match is_name(database) && is_name(table) && !is_system_schema(database) {
                true => Ok((Pattern::parse(pattern).map_err(|_| wrong())?, TableName::new(database, table))),
                false => Err(wrong()),
            }
        };
        texts.iter().map(parse).collect::<Result<_>>().map(Self)
    }

    pub(super) fn apply(&self, name: &TableName) -> TableName {
        let Some((_, to)) = self.0.iter().find(|(pattern, _)| pattern.matches(name)) else { return name.clone() };
        let pick = |own: &str, routed: &str| if routed == SAME { own.to_owned() } else { routed.to_owned() };
        TableName::new(pick(&name.database, &to.database), pick(&name.table, &to.table))
    }

    /// Whether the text of a statement on this database means the same in the union.
    pub(super) fn leaves_alone(&self, database: &str) -> bool {
        !is_system_schema(database) && !self.0.iter().any(|(pattern, _)| pattern.database.matches(database))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(texts: &[&str]) -> Result<Routes> {
        Routes::parse(&Vec::from_iter(texts.iter().map(ToString::to_string)), false)
    }

    #[test]
    fn the_first_route_that_matches_counts() {
        let routes = parse(&["shop_*.orders_*=shop.orders", "shop_*.*=shop.*"]).unwrap();
        let names = [("shop_1", "orders_07"), ("shop_2", "items"), ("crm", "orders_1")];
        let routed = names.map(|(database, table)| routes.apply(&TableName::new(database, table)).to_string());
        assert_eq!(routed, ["shop.orders", "shop.items", "crm.orders_1"]);
        assert_eq!(["shop_1", "crm"].map(|database| routes.leaves_alone(database)), [false, true]);
    }

    #[test]
    fn a_route_needs_a_pattern_and_a_whole_name() {
        for text in ["a.b", "a=b.c", "a.b=c", "a.b=c.", "a.*=c.d_*", "a.b=mysql.user"] {
            assert!(parse(&[text]).is_err_and(|error| error.to_string().contains("is not a route")), "{text}");
        }
    }
}
