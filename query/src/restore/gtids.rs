//! Making a restored server a replica that stands at the restored point.

use itertools::Itertools;
use rowback_engine::{Source, Stamp};
use rowback_formats::{Flavor, GtidSet};

use crate::statements::quoted;
use crate::target::Target;
use crate::{Error, Result};

/// The set to give the server. One that an earlier run has given it is no obstacle.
pub(super) fn plan(source: &Source, stamp: Stamp, target: &mut Target) -> Result<String> {
    let gtids = source.gtids_at(stamp)?;
    if gtids.is_empty() {
        let position = source.describe(stamp)?.position.iter().join("");
        return Err(Error::Failed(format!(
            "the source has no GTIDs there; restore without --set-gtid-purged, and replicate from {position}"
        )));
    } else if source.log_flavor() != target.flavor {
        return Err(Error::Failed("MySQL's GTIDs and MariaDB's cannot be given to the other".into()));
    } else if target.flavor == Flavor::MariaDb {
        return Ok(gtids.lasts().join(","));
    }
    let executed = executed(target)?;
    let clashes =
        executed != gtids && (executed.intersects(&gtids) || (target.version < 80000 && !executed.is_empty()));
    match clashes {
        true => Err(Error::Failed(format!(
            "{} has executed {executed}, so it cannot be set to {gtids}\n  try:   an empty server, or RESET BINARY LOGS AND GTIDS on this one",
            target.label
        ))),
        false => Ok(gtids.to_string()),
    }
}

pub(super) fn set(target: &mut Target, gtids: &str) -> Result<()> {
    let flavor = target.flavor;
    let statement = match flavor {
        Flavor::MariaDb => format!("SET GLOBAL gtid_slave_pos = {}", quoted(gtids)),
        Flavor::MySql if executed(target)?.to_string() == gtids => return Ok(()),
        Flavor::MySql => format!(
            "SET GLOBAL gtid_purged = {}",
            quoted(&format!("{}{gtids}", if target.version < 80000 { "" } else { "+" }))
        ),
    };
    target.run(statement).map(drop)
}

fn executed(target: &mut Target) -> Result<GtidSet> {
    let text: String = target.one("SELECT @@GLOBAL.gtid_executed")?;
    text.parse().map_err(|error| Error::Failed(format!("{}: {error}", target.label)))
}
