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
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, LogicalPlan, ScalarUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use rowback_engine::Archive;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::remote::{Remote, Site};
use crate::sql::bind::Meaning;
use crate::sql::request::Request;
use crate::sql::runtime::with_inner_plans;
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

/// A digest of a whole call, since a closure may hold what it has learnt from its arguments, such as a pattern. For an
/// aggregate, one of the function alone.
type Name = [u8; 32];

/// The functions that a statement calls. As a codec, it reads plans.
#[derive(Default)]
pub(super) struct Functions {
    scalars: HashMap<Name, Arc<ScalarUDF>>,
    aggregates: HashMap<Name, Arc<AggregateUDF>>,
}

/// The client's codec. To read a plan back it does what a worker will, so that nothing is sent that a worker lacks.
pub(super) struct Rehearsal {
    remote: Arc<Remote>,
    recipe: Recipe,
    /// A call of each of this process's own closures, by its address. Holding it keeps the address taken.
    calls: HashMap<usize, ScalarFunction>,
    /// Made for the first function that is not DataFusion's.
    rehearsed: OnceLock<Option<(Arc<Ingredients>, Functions)>>,
}

/// Shows `visit` every expression of a statement that gives the same wherever it is computed.
fn for_each_expression(plan: &LogicalPlan, mut visit: impl FnMut(&Expr)) -> Result<()> {
    let mut visit = |expr: &Expr| {
        if !expr.is_volatile_node() {
            visit(expr);
        }
        Ok(TreeNodeRecursion::Continue)
    };
    with_inner_plans(plan, &mut |node| node.apply_expressions(|expr| expr.apply(&mut visit)).map(drop))
}

impl Ingredients {
    pub(super) fn rebuild(&self, site: &Site) -> crate::Result<Functions> {
        let (Recipe { request, meaning, now_micros }, archive) = (&self.recipe, site.knowing(&self.excerpt)?);
        let settings = Session::new(archive.clone(), SessionOptions::default())?.settings().meaning_as(meaning);
        let mut functions = Functions::default();
        if let Some(plan) = request.bind(archive, settings, *now_micros)?.plan {
            for_each_expression(plan.logical(), |expr| match expr {
                Expr::ScalarFunction(call) => _ = functions.scalars.insert(name_of(call), call.func.clone()),
                Expr::AggregateFunction(call) => {
                    _ = functions.aggregates.insert(name_of(&call.func), call.func.clone())
                }
                _ => {}
            })?;
        }
        Ok(functions)
    }
}

impl Site {
    /// The archive, with this excerpt as its catalog.
    fn knowing(&self, excerpt: &[u8]) -> crate::Result<Archive> {
        let mut last = self.excerpt.lock();
        match last.as_ref().filter(|(known, _)| known == excerpt) {
            Some((_, archive)) => Ok(archive.clone()),
            None => Ok(last.insert((excerpt.into(), self.archive.knowing(excerpt)?)).1.clone()),
        }
    }
}

impl Rehearsal {
    /// `plan` is what the recipe gave in this process.
    pub(super) fn new(remote: Arc<Remote>, recipe: Recipe, plan: &LogicalPlan) -> Result<Self> {
        let mut calls = HashMap::new();
        for_each_expression(plan, |expr| {
            if let Expr::ScalarFunction(call) = expr {
                calls.entry(address_of(&call.func)).or_insert_with(|| call.clone());
            }
        })?;
        Ok(Self { remote, recipe, calls, rehearsed: OnceLock::new() })
    }

    /// What a worker needs for the plans that have been read back so far.
    pub(super) fn ingredients(&self) -> Option<Arc<Ingredients>> {
        Some(self.rehearsed.get()?.as_ref()?.0.clone())
    }

    fn rebuilt(&self) -> Result<&Functions> {
        let rehearse = || {
            let ingredients =
                Ingredients { recipe: self.recipe.clone(), excerpt: self.remote.here.archive.excerpt().ok()? };
            ingredients.rebuild(&self.remote.here).ok().map(|functions| (Arc::new(ingredients), functions))
        };
        let rehearsed = self.rehearsed.get_or_init(rehearse).as_ref();
        rehearsed
            .map(|(_, functions)| functions)
            .ok_or_else(|| internal_datafusion_err!("it cannot be bound elsewhere"))
    }
}

fn name_of(value: &impl fmt::Debug) -> Name {
    Sha256::digest(format!("{value:?}")).into()
}

fn address_of(function: &ScalarUDF) -> usize {
    Arc::as_ptr(function.inner()).addr()
}

fn lacking(function: &str) -> datafusion::error::DataFusionError {
    internal_datafusion_err!("the statement has no function {function}")
}

fn built_in(function: &str, name: &[u8]) -> Option<Arc<AggregateUDF>> {
    all_default_aggregate_functions().into_iter().find(|it| it.name() == function && name_of(it) == name)
}

/// Only DataFusion's own steps are sent.
macro_rules! no_steps {
    () => {
        fn try_encode(
            &self,
            step: Arc<dyn ExecutionPlan>,
            _: &mut Vec<u8>,
            _: &dyn PhysicalProtoConverterExtension,
        ) -> Result<()> {
            not_impl_err!("sending {}", step.name())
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
    };
}

impl PhysicalExtensionCodec for Functions {
    no_steps!();

    fn try_decode_udf(&self, function: &str, name: &[u8]) -> Result<Arc<ScalarUDF>> {
        self.scalars.get(name).cloned().ok_or_else(|| lacking(function))
    }

    fn try_decode_udaf(&self, function: &str, name: &[u8]) -> Result<Arc<AggregateUDF>> {
        self.aggregates.get(name).cloned().or_else(|| built_in(function, name)).ok_or_else(|| lacking(function))
    }
}

impl PhysicalExtensionCodec for Rehearsal {
    no_steps!();

    fn try_encode_udf(&self, function: &ScalarUDF, out: &mut Vec<u8>) -> Result<()> {
        out.extend(name_of(self.calls.get(&address_of(function)).ok_or_else(|| lacking(function.name()))?));
        Ok(())
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, out: &mut Vec<u8>) -> Result<()> {
        out.extend(name_of(function));
        Ok(())
    }

    fn try_decode_udf(&self, function: &str, name: &[u8]) -> Result<Arc<ScalarUDF>> {
        self.rebuilt()?.try_decode_udf(function, name)
    }

    fn try_decode_udaf(&self, function: &str, name: &[u8]) -> Result<Arc<AggregateUDF>> {
        built_in(function, name).map_or_else(|| self.rebuilt()?.try_decode_udaf(function, name), Ok)
    }
}

impl fmt::Debug for Functions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Functions")
    }
}

impl fmt::Debug for Rehearsal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remote.fmt(f)
    }
}
