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
    /// Ratios are the first one's figure over another's.
    pub contenders: &'static [&'static str],
    pub rows: fn() -> Vec<Row>,
    /// Writes what the contenders share into a folder, and names the hardware. An error skips the
    /// table.
    pub prepare: fn(&Options, &Path) -> Result<String>,
    /// Runs in the contender's own process, with that folder. An error leaves its column empty.
    pub start: fn(&Options, &Path, &str) -> Result<Contender>,
    /// Ends the table with each contender's geometric mean, and the ratio to this peer's.
    pub mean: Option<Peer>,
}

pub struct Row {
    pub label: String,
    pub unit: Unit,
    pub peer: Option<Peer>,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Percent,
}

/// The figure that a row's ratio is taken to.
#[derive(Clone, Copy)]
pub enum Peer {
    /// That of this contender.
    Named(&'static str),
    /// That of this contender in the earlier row with this label.
    InRow(&'static str, &'static str),
}

impl Row {
    pub fn timed(label: impl Into<String>, peer: impl Into<Option<Peer>>) -> Self {
        Self { label: label.into(), unit: Unit::Seconds, peer: peer.into() }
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

        println!("| | {} | ratio |", self.contenders.join(" | "));
        println!("|---|{}", "--:|".repeat(self.contenders.len() + 1));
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
            let ratio = self.ratio(&row, &measured).unwrap_or_default();
            println!("| {} | {} | {ratio} |", row.label, cells.join(" | "));
        }
        if let Some(peer) = self.mean {
            let row = Row::timed("geometric mean", peer);
            let means: Vec<_> =
                (0..workers.len()).map(|column| geometric_mean(&measured, column)).collect();
            let cell = |mean: &Option<Figure>| mean.map(|it| row.unit.format(it.median));
            let cells: Vec<_> = means.iter().map(|it| cell(it).unwrap_or_default()).collect();
            let ratio = self.ratio(&row, &[(row.label.clone(), means)]).unwrap_or_default();
            println!("| {} | {} | {ratio} |", row.label, cells.join(" | "));
        }
        println!();
        Ok(())
    }

    /// The ratio's cell, if the row has a peer and both figures were measured.
    fn ratio(&self, row: &Row, measured: &[(String, Vec<Option<Figure>>)]) -> Option<String> {
        let median = |contender: &str, label: &str| {
            let (_, figures) = measured.iter().find(|(other, _)| other == label)?;
            Some(figures[self.contenders.iter().position(|&name| name == contender)?]?.median)
        };
        let (peer, label) = match row.peer? {
            Peer::Named(peer) => (peer, &*row.label),
            Peer::InRow(peer, label) => (peer, label),
        };
        let ratio = median(self.contenders[0], &row.label)? / median(peer, label)?;
        let digits = (2 - ratio.log10().floor() as i32).clamp(0, 6) as usize;
        let place = if label == row.label { String::new() } else { format!("'s {label}") };
        Some(format!("{ratio:.digits$} × {peer}{place}"))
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
