//! The functions of a plan that is sent away.
//!
//! Ours are closures, which binding makes for one statement. So a plan only names them, and a worker gets them by
//! binding the same statement against an excerpt of the catalog.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{internal_datafusion_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::logical_expr::{AggregateUDF, Expr, LogicalPlan, ScalarUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};

use crate::remote::{Remote, Site};
use crate::sql::bind::Meaning;
use crate::sql::request::Request;
use crate::sql::runtime::{Plan, with_inner_plans};
use crate::sql::{Session, SessionOptions};

/// All that binding a statement depends on, but for the archive.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::sql) struct Recipe {
    pub request: Request,
    pub meaning: Meaning,
    pub now_micros: i64,
}

/// A recipe, and what the catalog says.
#[derive(Serialize, Deserialize)]
pub(super) struct Ingredients {
    recipe: Recipe,
    #[serde(with = "hex")]
    excerpt: Vec<u8>,
}

/// By how they are described. Within a statement, two that are described alike are alike.
#[derive(Default)]
pub(super) struct Rebuilt {
    scalars: HashMap<String, Arc<ScalarUDF>>,
    aggregates: HashMap<String, Arc<AggregateUDF>>,
}

/// A codec for plans with one statement's functions.
pub(super) enum Functions {
    /// It does what a worker will, when it first meets a function of our own. What that does not give is not sent.
    Client {
        remote: Arc<Remote>,
        recipe: Box<Recipe>,
        rehearsed: OnceLock<Option<(Arc<Ingredients>, Rebuilt)>>,
    },
    Worker(Rebuilt),
}

impl Functions {
    pub(super) fn of(remote: Arc<Remote>, recipe: Recipe) -> Self {
        Self::Client { remote, recipe: Box::new(recipe), rehearsed: OnceLock::new() }
    }

    /// What a worker needs for the plans that have been read back so far.
    pub(super) fn ingredients(&self) -> Option<Arc<Ingredients>> {
        let Self::Client { rehearsed, .. } = self else { return None };
        Some(rehearsed.get()?.as_ref()?.0.clone())
    }

    fn rebuilt(&self) -> Option<&Rebuilt> {
        match self {
            Self::Worker(rebuilt) => Some(rebuilt),
            Self::Client { remote, recipe, rehearsed } => {
                let rehearse = || {
                    let ingredients =
                        Ingredients { recipe: Recipe::clone(recipe), excerpt: remote.here.archive.excerpt().ok()? };
                    let rebuilt = ingredients.rebuild(&remote.here).ok()?;
                    Some((Arc::new(ingredients), rebuilt))
                };
                rehearsed.get_or_init(rehearse).as_ref().map(|(_, rebuilt)| rebuilt)
            }
        }
    }
}

impl Ingredients {
    pub(super) fn rebuild(&self, site: &Site) -> crate::Result<Rebuilt> {
        let (Recipe { request, meaning, now_micros }, archive) = (&self.recipe, site.knowing(&self.excerpt)?);
        let settings = Session::new(archive.clone(), SessionOptions::default())?.settings().meaning_as(meaning);
        let mut rebuilt = Rebuilt::default();
        let Some(Plan::Run(plan) | Plan::Explain(plan)) = request.bind(archive, settings, *now_micros)?.plan else {
            return Ok(rebuilt);
        };
        let mut note = |expr: &Expr| {
            match expr {
                Expr::ScalarFunction(call) if !expr.is_volatile_node() => {
                    rebuilt.scalars.insert(describe(call.func.inner()), call.func.clone());
                }
                Expr::AggregateFunction(call) => {
                    _ = rebuilt.aggregates.insert(describe(call.func.inner()), call.func.clone())
                }
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        };
        with_inner_plans(&plan, &mut |node: &LogicalPlan| {
            node.apply_expressions(|expr| expr.apply(&mut note)).map(drop)
        })?;
        Ok(rebuilt)
    }
}

fn describe(function: &dyn fmt::Debug) -> String {
    format!("{function:?}")
}

impl PhysicalExtensionCodec for Functions {
    fn try_encode_udf(&self, function: &ScalarUDF, out: &mut Vec<u8>) -> Result<()> {
        out.extend(describe(function.inner()).bytes());
        Ok(())
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, out: &mut Vec<u8>) -> Result<()> {
        out.extend(describe(function.inner()).bytes());
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, described: &[u8]) -> Result<Arc<ScalarUDF>> {
        let found = self.rebuilt().and_then(|rebuilt| rebuilt.scalars.get(str::from_utf8(described).ok()?));
        found.cloned().ok_or_else(|| internal_datafusion_err!("the statement has no function {name}"))
    }

    fn try_decode_udaf(&self, name: &str, described: &[u8]) -> Result<Arc<AggregateUDF>> {
        let is_it = |function: &Arc<AggregateUDF>| {
            function.name() == name && describe(function.inner()).as_bytes() == described
        };
        let own = || self.rebuilt()?.aggregates.get(str::from_utf8(described).ok()?).cloned();
        let found = all_default_aggregate_functions().into_iter().find(is_it).or_else(own);
        found.ok_or_else(|| internal_datafusion_err!("the statement has no function {name}"))
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        _: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        not_impl_err!("sending {}", node.name())
    }

    fn try_decode(
        &self,
        _: &[u8],
        _: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        not_impl_err!("a step that is not DataFusion's own")
    }
}

impl fmt::Debug for Functions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Functions")
    }
}
