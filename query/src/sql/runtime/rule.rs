//! Our rules for physical plans, each of which is a function from one plan to another.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlan, ReplaceChildrenOptions};

/// A node of a physical plan, with all beneath it.
pub(super) type Step = Arc<dyn ExecutionPlan>;

pub(super) fn rule(
    name: &'static str,
    rewrite: impl Fn(Step) -> Result<Step> + Send + Sync + 'static,
) -> Arc<dyn PhysicalOptimizerRule + Send + Sync> {
    Arc::new(Rule { name, rewrite: Box::new(rewrite) })
}

pub(super) fn with_inputs(step: Step, inputs: Vec<Step>) -> Result<Step> {
    step.replace_children(inputs, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute))
}

struct Rule {
    name: &'static str,
    rewrite: Box<dyn Fn(Step) -> Result<Step> + Send + Sync>,
}

impl PhysicalOptimizerRule for Rule {
    fn optimize(&self, plan: Step, _: &ConfigOptions) -> Result<Step> {
        (self.rewrite)(plan)
    }

    fn name(&self) -> &str {
        self.name
    }

    fn schema_check(&self) -> bool {
        true
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
