//! The definition of a view: what follows its name in `CREATE VIEW`.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::IsOptional;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::tokens::{self, is_word, take_any};
use super::{Annotations, Quoting, ast, parse_whole, plain, shorthand};
use crate::Result;

pub(crate) struct ViewDefinition {
    /// Its name, and its list of columns if it has one.
    pub alias: ast::TableAlias,
    pub query: Box<ast::Query>,
    pub annotations: Annotations,
    /// Whether it has a `*` or a natural join.
    pub has_star: bool,
}

impl ViewDefinition {
    /// The names of its columns, if the text alone tells them.
    pub(crate) fn headings(&self) -> Option<Vec<String>> {
        if !self.alias.columns.is_empty() {
            return Some(self.alias.columns.iter().map(|column| column.name.value.clone()).collect());
        }
        let mut body = self.query.body.as_ref();
        let select = loop {
            body = match body {
                ast::SetExpr::Select(select) => break select,
                ast::SetExpr::Query(inner) => &inner.body,
                ast::SetExpr::SetOperation { left, .. } => left,
                _ => return None,
            };
        };
        let names = select.projection.iter().map(|item| match item {
            ast::SelectItem::ExprWithAlias { alias, .. }
            | ast::SelectItem::UnnamedExpr(ast::Expr::Identifier(alias)) => Some(alias),
            ast::SelectItem::UnnamedExpr(ast::Expr::CompoundIdentifier(names)) => names.last(),
            _ => None,
        });
        names.map(|name| Some(name?.value.clone())).collect()
    }
}

pub(crate) fn parse_view(name: &str, body: &str, quoting: Quoting) -> Result<ViewDefinition> {
    let body = &plain::rewrite(body, quoting);
    let (tokens, annotations) = Annotations::extract(body, shorthand::spell_out(tokens::tokenize(body)?));
    let has_star = tokens.iter().zip(tokens.iter().skip(1)).any(|(token, next)| {
        is_word(&token.token, "NATURAL")
            || token.token == Token::Mul && (next.token == Token::Comma || is_word(&next.token, "FROM"))
    });
    parse_whole(tokens, |parser| {
        let columns = parser.parse_parenthesized_column_list(IsOptional::Optional, false)?;
        let columns = columns.into_iter().map(|name| ast::TableAliasColumnDef { name, data_type: None }).collect();
        parser.expect_keyword_is(Keyword::AS)?;
        let query = parser.parse_query()?;
        take_any(parser, &["WITH CHECK OPTION", "WITH CASCADED CHECK OPTION", "WITH LOCAL CHECK OPTION"]);
        let alias = ast::TableAlias { explicit: false, name: name.into(), columns, at: None };
        Ok(ViewDefinition { alias, query, annotations, has_star })
    })
}
