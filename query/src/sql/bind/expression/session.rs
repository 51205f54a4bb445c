//! The variables and the functions that tell of the session.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};

use super::Block;
use crate::sql::clients::Interrupt;
use crate::sql::expr::{BIGINT, Typed, UNSIGNED, literal, number, text_type};
use crate::sql::syntax::ast;
use crate::{Code, Result};

/// How soon a sleeper notices that it is to end.
const NAP: Duration = Duration::from_millis(10);

impl Block<'_> {
    /// `None` if it is a function of another kind. The name is in lower case.
    pub(super) fn session_function(&mut self, name: &str, arguments: &[&ast::Expr]) -> Result<Option<Typed>> {
        let (collation, settings) = (&self.locale().collation, &self.binder.settings);
        let identity = &settings.client.identity;
        Ok(Some(match (name, arguments) {
            ("database" | "schema", []) => match &settings.database {
                Some(database) => literal::text(database, collation),
                None => literal::null_of(&text_type(collation))?,
            },
            ("version", []) => literal::text(&settings.client.clients.version, collation),
            ("user" | "session_user" | "system_user", []) => {
                literal::text(&format!("{}@{}", identity.user, identity.host), collation)
            }
            ("current_user", []) => literal::text(&format!("{}@%", identity.user), collation),
            ("current_role", []) => literal::text("NONE", collation),
            ("connection_id", []) => Typed::new(lit(u64::from(identity.id)), UNSIGNED),
            ("last_insert_id", []) => Typed::new(lit(0_u64), UNSIGNED),
            ("gtid_subset", [first, second]) => self.binder.gtid_subset([first, second])?,
            ("gtid_subtract", [first, second]) => self.binder.gtid_subtract([first, second])?,
            ("sleep", [seconds]) => {
                let seconds = number::double(self.local_value(seconds)?)?;
                let sleep = Sleep {
                    signature: Signature::any(1, Volatility::Volatile),
                    interrupt: settings.client.interrupt(),
                };
                Typed::new(ScalarUDF::from(sleep).call(vec![seconds.expr]), BIGINT)
            }
            _ => return Ok(None),
        }))
    }

    /// The first part starts with `@`.
    pub(super) fn variable(&self, parts: &[&str]) -> Result<Typed> {
        let is_scope =
            |written: &str, scope: &str| written.strip_prefix("@@").is_some_and(|it| it.eq_ignore_ascii_case(scope));
        match parts {
            [scope, name] if is_scope(scope, "global") => self.binder.system_variable(name, true),
            [scope, name] if is_scope(scope, "session") || is_scope(scope, "local") => {
                self.binder.system_variable(name, false)
            }
            _ => {
                let name = parts.join(".");
                if let Some(name) = name.strip_prefix("@@") {
                    return self.binder.system_variable(name, false);
                }
                let value = self.binder.settings.user_variables.get(&name.to_lowercase());
                Ok(value.map_or_else(literal::null, |(value, _)| value.clone()))
            }
        }
    }
}

/// Sleeps once for each row.
#[derive(Debug)]
struct Sleep {
    signature: Signature,
    interrupt: Arc<Interrupt>,
}

impl ScalarUDFImpl for Sleep {
    fn name(&self) -> &str {
        "sleep"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType, DataFusionError> {
        Ok(DataType::Int64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue, DataFusionError> {
        for seconds in call.args[0].to_array(call.number_rows)?.as_primitive::<Float64Type>() {
            let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let time = time.ok_or_else(|| Code::WrongArguments.error("SLEEP takes a number that is not negative"))?;
            let begun = Instant::now();
            while let Some(rest) = time.checked_sub(begun.elapsed()) {
                self.interrupt.check()?;
                std::thread::sleep(rest.min(NAP));
            }
        }
        Ok(ColumnarValue::Scalar(0_i64.into()))
    }
}

impl PartialEq for Sleep {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Sleep {}

impl Hash for Sleep {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
