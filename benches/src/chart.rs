//! Draws docs/speed.svg from the first table of docs/benchmarks.md, and keeps the two in step.

use std::{env, fs};

use rowback_tests::repository;

const WORKLOADS: [(&str, &str); 2] = [("Workload S", "#1f6fb2"), ("Shop", "#e08a1e")];
const GRID: [f64; 6] = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0];
const WIDTH: f64 = 800.0;
/// Where the bars begin, and how much longer one is for a tenfold ratio.
const LEFT: f64 = 250.0;
const DECADE: f64 = 270.0;
const TOP: f64 = 56.0;
const ROW: f64 = 34.0;
const BAR: f64 = 12.0;

struct Job<'a> {
    name: &'a str,
    must: f64,
    /// One for each workload.
    ratios: [f64; 2],
}

fn jobs(page: &str) -> Vec<Job<'_>> {
    let rows = page.lines().skip_while(|line| !line.starts_with("|---")).skip(1);
    let job = |row| {
        let cells = Vec::from_iter(str::split(row, '|').map(str::trim));
        let ratio = |column: usize| cells[column].trim_matches(['*', 'x']).parse().unwrap();
        Job { name: cells[1], must: ratio(2), ratios: [ratio(5), ratio(8)] }
    };
    rows.take_while(|line| line.starts_with('|')).map(job).collect()
}

fn draw(jobs: &[Job]) -> String {
    let x_of = |ratio: f64| (LEFT + DECADE * ratio.log10()).round();
    let text =
        |x: f64, y: f64, anchor, words: &str| format!(r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>"#);
    let line = |x: f64, from: f64, to: f64, colour| format!(r#"<path d="M{x} {from}V{to}" stroke="{colour}"/>"#);
    let bar = |x: f64, y: f64, width: f64, colour| {
        format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{BAR}" fill="{colour}"/>"#)
    };
    let bottom = TOP + ROW * jobs.len() as f64;
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" font-family="sans-serif" font-size="12">"#,
            bottom + 26.0
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        text(LEFT, 18.0, "start", "Times faster than the peer. A black line marks the target."),
    ];
    for ((name, colour), x) in WORKLOADS.into_iter().zip([LEFT, LEFT + 110.0]) {
        parts.extend([bar(x, 28.0, BAR, colour), text(x + 18.0, 38.0, "start", name)]);
    }
    for ratio in GRID {
        let x = x_of(ratio);
        parts.extend([line(x, TOP - 6.0, bottom, "#ddd"), text(x, bottom + 16.0, "middle", &format!("{ratio}x"))]);
    }
    for (place, Job { name, must, ratios }) in jobs.iter().enumerate() {
        let top = TOP + ROW * place as f64;
        parts.push(text(LEFT - 10.0, top + BAR + 4.0, "end", name));
        for ((ratio, (_, colour)), y) in ratios.iter().zip(WORKLOADS).zip([top, top + BAR]) {
            let (end, label) = (x_of(*ratio), x_of(ratio.max(*must)) + 5.0);
            parts.push(bar(LEFT.min(end), y, (end - LEFT).abs(), colour));
            parts.push(text(label, y + BAR - 2.0, "start", &format!("{ratio:.1}x")));
        }
        parts.push(line(x_of(*must), top - 2.0, top + 2.0 * BAR + 2.0, "black"));
    }
    parts.join("\n") + "\n</svg>\n"
}

#[test]
fn the_chart_is_that_of_the_table() {
    let docs = repository().join("docs");
    let chart = draw(&jobs(&fs::read_to_string(docs.join("benchmarks.md")).unwrap()));
    if env::var_os("ROWBACK_RECORD").is_some() {
        fs::write(docs.join("speed.svg"), &chart).unwrap();
    }
    assert!(fs::read_to_string(docs.join("speed.svg")).unwrap() == chart, "run make reference");
}
