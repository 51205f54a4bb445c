//! Finding a server that is given as two shards, which would have each of its rows twice.

use itertools::{Itertools, izip};

use super::Shard;
use crate::server::Session;
use crate::stop::Stop;
use crate::{Error, Result};

/// Addresses do not tell, and MariaDB has no UUID. But each server has one counter behind `UUID_SHORT()`: in two rounds
/// of drawing from all, only sessions of one server get numbers that alternate.
pub(super) fn refuse(shards: &[Shard], stop: &Stop) -> Result<()> {
    let connect = |shard: &Shard| Session::connect(&shard.access.server, stop).map(Session::impatient);
    let mut sessions: Vec<_> = shards.iter().map(connect).try_collect()?;
    let mut draw = || sessions.iter_mut().map(|it| it.query_one("SELECT UUID_SHORT()")).collect::<Result<Vec<u64>>>();
    for ((one, first, third), (other, second, fourth)) in izip!(shards, draw()?, draw()?).tuple_combinations() {
        if first < second && second < third && third < fourth {
            return Err(Error::Usage(format!("the shards {} and {} are one server", one.name, other.name)));
        }
    }
    Ok(())
}
