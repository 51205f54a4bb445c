//! Drawing a table's coverage as a bar, on one scale for all of a source's tables.

use rowback::{Coverage, CoverageState, Point, SourceStatus};

const CELLS: usize = 64;
const MICROS_PER_SECOND: i64 = 1_000_000;

pub(super) struct TimeLine<'a> {
    from_micros: i64,
    until_micros: i64,
    /// Tells times in the user's zone.
    latest: &'a Point,
}

impl<'a> TimeLine<'a> {
    /// `None` where nothing has a time.
    pub(super) fn of(source: &'a SourceStatus) -> Option<Self> {
        let starts =
            source.tables.iter().flat_map(|table| &table.coverage).filter_map(|coverage| coverage.from.time_micros);
        let (from_micros, until_micros) = (starts.min()?, source.known_until_micros.max(source.latest.time_micros)?);
        Some(Self { from_micros, until_micros, latest: &source.latest })
    }

    pub(super) fn heading(&self) -> [String; 2] {
        let [from, until] =
            [self.from_micros, self.until_micros].map(|time| self.latest.tell(time - time % MICROS_PER_SECOND));
        let [exact, suspect, unknown] =
            [CoverageState::Exact, CoverageState::Suspect, CoverageState::Unknown].map(mark);
        [
            format!("\n    {from}{until:>width$}", width = CELLS + 2 - from.len()),
            format!("    {exact} exact  {suspect} suspect  {unknown} unknown"),
        ]
    }

    /// A cell shows the worst of its intervals, so that no gap is too short to be seen. The last shows the present.
    pub(super) fn draw(&self, coverage: &[Coverage]) -> String {
        let mut cells = [' '; CELLS];
        for state in [CoverageState::Exact, CoverageState::Suspect, CoverageState::Unknown] {
            for (index, interval) in coverage.iter().enumerate().filter(|(_, interval)| interval.state == state) {
                let next = coverage.get(index + 1).filter(|next| next.from.stamp.0 == interval.to.stamp.0 + 1);
                let end = match next {
                    _ if interval.to.stamp == self.latest.stamp => Some(self.until_micros),
                    Some(next) => next.from.time_micros.max(interval.to.time_micros),
                    None => interval.to.time_micros,
                };
                // In a gap there is no commit to tell the time.
                let start = interval.from.time_micros.or_else(|| coverage[..index].last()?.to.time_micros).or(end);
                if let Some((start, end)) = start.zip(end.or(start)) {
                    cells[self.cell(start)..=self.cell(end.max(start))].fill(mark(state));
                }
            }
        }
        if let Some(last) = coverage.last().filter(|last| last.to.stamp == self.latest.stamp) {
            cells[CELLS - 1] = mark(last.state);
            if self.from_micros >= self.until_micros {
                cells.fill(mark(last.state));
            }
        }
        format!("    [{}]", String::from_iter(cells))
    }

    fn cell(&self, micros: i64) -> usize {
        let share = (micros - self.from_micros) as f64 / (self.until_micros - self.from_micros).max(1) as f64;
        (share.clamp(0.0, 1.0) * (CELLS - 2) as f64) as usize
    }
}

fn mark(state: CoverageState) -> char {
    match state {
        CoverageState::Exact => '█',
        CoverageState::Suspect => '▒',
        CoverageState::Unknown => '·',
    }
}
