//! A table of rows and contenders: measuring it in interleaved rounds, and printing it.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::Options;
use crate::worker::Worker;

/// Measures a row, given its index, once. `None` means that the contender has no such operation.
pub type Contender = Box<dyn FnMut(usize) -> Result<Option<f64>>>;

pub struct Table {
    /// Its name on the command line.
    pub name: &'static str,
    pub title: &'static str,
    /// The first is the one that targets are set for.
    pub contenders: &'static [&'static str],
    pub rows: fn() -> Vec<Row>,
    /// Writes what the contenders share into a folder, and names the hardware. An error skips the
    /// table.
    pub prepare: fn(&Options, &Path) -> Result<String>,
    /// Runs in the contender's own process, with that folder. An error leaves its column empty.
    pub start: fn(&Options, &Path, &str) -> Result<Contender>,
    /// Ends the table with each contender's geometric mean, which has this target.
    pub mean: Option<Target>,
}

pub struct Row {
    pub label: String,
    pub unit: Unit,
    pub target: Option<Target>,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Percent,
}

/// The most that the first contender may take.
#[derive(Clone, Copy)]
pub enum Target {
    /// This many times a contender's figure.
    Times(f64, &'static str),
    /// This many times a contender's figure in an earlier row.
    TimesInRow(f64, &'static str, &'static str),
    Absolute(f64),
    /// No limit: the row only shows the ratio to this contender.
    Beside(&'static str),
}

impl Row {
    pub fn timed(label: impl Into<String>, target: impl Into<Option<Target>>) -> Self {
        Self { label: label.into(), unit: Unit::Seconds, target: target.into() }
    }
}

/// The seconds that each of `count` calls takes.
pub fn time_each(count: usize, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    (0..count).try_for_each(|_| call())?;
    Ok(start.elapsed().as_secs_f64() / count as f64)
}

/// A median, and half the interquartile range as a share of it.
#[derive(Clone, Copy)]
struct Figure {
    median: f64,
    spread: f64,
}

impl Table {
    pub fn print(&self, options: &Options) -> Result<()> {
        let folder = tempfile::tempdir()?;
        match (self.prepare)(options, folder.path()) {
            Ok(hardware) => println!("### {}: {hardware}\n", self.title),
            Err(reason) => {
                println!("### {}\n\nSkipped: {reason:#}\n", self.title);
                return Ok(());
            }
        }
        let start = |name: &&str| {
            let worker = Worker::start(self, name, options, folder.path());
            worker.inspect_err(|reason| println!("Without {name}: {reason:#}\n")).ok()
        };
        let mut workers: Vec<_> = self.contenders.iter().map(start).collect();

        println!("| | {} | ratio | target |", self.contenders.join(" | "));
        println!("|---|{}", "--:|".repeat(self.contenders.len() + 2));
        let mut measured: Vec<(String, Vec<Option<Figure>>)> = Vec::new();
        for (index, row) in (self.rows)().into_iter().enumerate() {
            if !options.only.is_empty() && !options.only.iter().any(|text| row.label.contains(text))
            {
                continue;
            }
            let figures =
                measure(&mut workers, index, options.rounds).context(row.label.clone())?;
            let cell = |figure: &Option<Figure>| match figure {
                Some(it) => format!("{} ±{:.0}%", row.unit.format(it.median), 100.0 * it.spread),
                None => String::new(),
            };
            let cells: Vec<_> = figures.iter().map(cell).collect();
            measured.push((row.label.clone(), figures));
            println!("| {} | {} | {} |", row.label, cells.join(" | "), self.judge(&row, &measured));
        }
        if let Some(target) = self.mean {
            let row = Row::timed("geometric mean", target);
            let means: Vec<_> =
                (0..workers.len()).map(|column| geometric_mean(&measured, column)).collect();
            let cell = |mean: &Option<Figure>| mean.map(|it| row.unit.format(it.median));
            let cells: Vec<_> = means.iter().map(|it| cell(it).unwrap_or_default()).collect();
            let verdict = self.judge(&row, &[(row.label.clone(), means)]);
            println!("| {} | {} | {verdict} |", row.label, cells.join(" | "));
        }
        println!();
        Ok(())
    }

    /// The ratio and target cells of the row that was measured last.
    fn judge(&self, row: &Row, measured: &[(String, Vec<Option<Figure>>)]) -> String {
        let median = |contender: &str, label: &str| {
            let (_, figures) = measured.iter().find(|(other, _)| other == label)?;
            Some(figures[self.contenders.iter().position(|&name| name == contender)?]?.median)
        };
        let verdict = |is_met: bool| if is_met { "" } else { ", **missed**" };
        let own = median(self.contenders[0], &row.label);
        let relative = |factor: Option<f64>, peer: &str, label: &str| {
            let ratio = own? / median(peer, label)?;
            let digits = (2 - ratio.log10().floor() as i32).clamp(0, 6) as usize;
            let Some(factor) = factor else {
                return Some(format!("{ratio:.digits$} × {peer} | "));
            };
            let goal =
                if factor < 1.0 { format!("1/{:.0}", 1.0 / factor) } else { factor.to_string() };
            let place = if label == row.label { String::new() } else { format!("'s {label}") };
            Some(format!("{ratio:.digits$} × {peer}{place} | ≤ {goal}{}", verdict(ratio <= factor)))
        };
        let cells = row.target.and_then(|target| match target {
            Target::Times(factor, peer) => relative(Some(factor), peer, &row.label),
            Target::TimesInRow(factor, peer, label) => relative(Some(factor), peer, label),
            Target::Beside(peer) => relative(None, peer, &row.label),
            Target::Absolute(limit) => {
                Some(format!(" | ≤ {}{}", row.unit.format(limit), verdict(own? <= limit)))
            }
        });
        cells.unwrap_or_else(|| " | ".into())
    }
}

/// Of the rows that all contenders ran, so that the ratio of two means is the mean of the ratios.
fn geometric_mean(measured: &[(String, Vec<Option<Figure>>)], column: usize) -> Option<Figure> {
    let complete = measured.iter().filter(|(_, figures)| figures.iter().all(Option::is_some));
    let logs: Vec<_> = complete.filter_map(|(_, row)| Some(row[column]?.median.ln())).collect();
    let median = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
    (!logs.is_empty()).then_some(Figure { median, spread: 0.0 })
}

/// The contenders take turns, so that a drift of the machine falls on all. Round 0 warms up.
fn measure(workers: &mut [Option<Worker>], row: usize, rounds: u16) -> Result<Vec<Option<Figure>>> {
    let mut samples = vec![Vec::new(); workers.len()];
    for round in 0..=rounds {
        for (worker, samples) in workers.iter_mut().zip(&mut samples) {
            let Some(worker) = worker else { continue };
            samples.extend(worker.measure(row)?.filter(|_| round > 0));
        }
    }
    let summarise = |mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        let last = samples.len().checked_sub(1)?;
        let [low, median, high] = [1, 2, 3].map(|quarter| samples[last * quarter / 4]);
        Some(Figure { median, spread: (high - low) / 2.0 / median.max(f64::MIN_POSITIVE) })
    };
    Ok(samples.into_iter().map(summarise).collect())
}

impl Unit {
    fn format(self, value: f64) -> String {
        let scales: &[(f64, &str)] = match self {
            Self::Seconds => &[(1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms"), (1.0, "s")],
            Self::Bytes => &[(1.0, "B"), (1e3, "kB"), (1e6, "MB")],
            Self::Percent => &[(1.0, "%")],
        };
        let (scale, name) = scales.iter().rfind(|(scale, _)| value >= *scale).unwrap_or(&scales[0]);
        let value = value / scale;
        let digits = [100.0, 10.0].into_iter().filter(|&limit| value < limit).count();
        format!("{value:.digits$} {name}")
    }
}
