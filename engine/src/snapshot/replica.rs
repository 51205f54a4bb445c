//! Reading the rows from a replica, in a window of its source's log.
//!
//! A replica shows nothing that its source has not logged, so the window closes as it always does. It opens once the
//! replica has applied all up to there.

use std::time::Duration;

use rowback_formats::Position;

use crate::server::{ReplicaStatus, Server, Session, errant_gtids};
use crate::stop::Stop;
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(5);

type Link<'a> = (&'a mut Session, &'a Server);

/// Waits until the replica has all of the source's commits up to `opening`, and refuses one that has any other.
pub(super) fn catch_up(replica: Link<'_>, source: Link<'_>, opening: &Position, stop: &Stop) -> Result<()> {
    let ((session, replica), (source_session, source)) = (replica, source);
    let label = session.label();
    let refuse = |why: String| Err(Error::Input(format!("{label} cannot give the snapshot: {why}")));
    let wanted = source.executed(source_session)?;
    let mut wait = POLL;
    loop {
        let channels = ReplicaStatus::read(session, replica.flavor, replica.version)?;
        let direct = channels.iter().find(|channel| channel.source_id == Some(source.id));
        let has_arrived = match direct.and_then(|channel| channel.applied.as_ref()) {
            _ if channels.is_empty() => return refuse("it is not a replica, or its replication is stopped".into()),
            _ if channels.iter().any(|channel| channel.has_filters) => {
                return refuse("it has replication filters".into());
            }
            _ if !wanted.is_empty() => wanted.is_subset(&replica.applied(session)?),
            Some(applied) => applied.reaches(opening),
            None => return refuse("with no GTIDs, it must replicate straight from the source".into()),
        };
        if has_arrived {
            break;
        } else if !channels.iter().any(|channel| channel.is_applying) {
            return refuse("its replication is stopped".into());
        }
        stop.sleep(wait)?;
        wait = (wait * 2).min(Duration::from_secs(1));
    }
    let errant = errant_gtids((session, replica), (source_session, source))?;
    if errant.is_empty() { Ok(()) } else { refuse(format!("it has transactions that the source lacks: {errant}")) }
}
