//! Tries `target update` on every combination of some kinds of axes. An update may be wrong only
//! if docs/openmp.md lists its shape as one that the runtime cannot detect.

use std::fmt::Write;
use std::fs;

use offload_test_support::{Outcome, Trial, trial};

use crate::messages::texts_of;
use crate::rig::{CPU, CPU_19, CPU_23, Rig, WORK};

const LENGTHS: [usize; 3] = [5, 6, 7];
/// `one`, `two` and `three` are variables.
const FEW_AXES: [&str; 6] = ["2", ":", "1:3", "two:1", "1:three", "1:2:2"];
const MORE_AXES: [&str; 9] =
    ["0", "two", "0:1", "0:three", "0:2:2", "0:2:two", "one:two:2", "0: :2", "0: :two"];
/// The spelling of an array, and a declaration that puts it at `start`.
const ARRAYS: [(&str, &str); 4] = [
    ("array", "auto &array = *(Array *)start"),
    ("pointer", "auto pointer = *(Array *)start"),
    ("record->m", "struct R { int first; Array m; } *record = (R *)((int *)start - 1)"),
    ("table[1]", "decltype(+*(Array *)start) table[2] = {0, *(Array *)start}"),
];

#[derive(Clone, Copy)]
struct Axis(&'static str);

impl Axis {
    fn part(self, position: usize) -> &'static str {
        self.0.split(':').nth(position).unwrap_or("").trim()
    }

    fn is_section(self) -> bool {
        self.0.contains(':')
    }

    fn is_variable(self, position: usize) -> bool {
        self.part(position).starts_with(char::is_alphabetic)
    }

    fn is_partial_by_constants(self) -> bool {
        let has_offset = !["", "0"].contains(&self.part(0));
        let has_length = !self.part(1).is_empty() && !self.is_variable(1);
        !self.is_section() || !self.is_variable(0) && (has_offset || has_length)
    }

    /// Its lower bound, length and step.
    fn values(self, whole: usize) -> [usize; 3] {
        let value = |position| {
            let named = ["one", "two", "three"].iter().position(|&it| it == self.part(position));
            named.map(|index| index + 1).or(self.part(position).parse().ok())
        };
        let (first, step) = (value(0).unwrap_or(0), value(2).unwrap_or(1));
        let rest = if self.is_section() { (whole - first).div_ceil(step) } else { 1 };
        [first, value(1).unwrap_or(rest), step]
    }
}

struct Shape {
    array: usize,
    axes: Vec<Axis>,
}

impl Shape {
    fn spelling(&self) -> String {
        let axes = self.axes.iter().map(|axis| format!("[{}]", axis.0));
        axes.fold(ARRAYS[self.array].0.into(), |text, axis| text + &axis)
    }

    /// The axes from the first section on.
    fn sections(&self) -> &[Axis] {
        &self.axes[self.axes.iter().take_while(|axis| !axis.is_section()).count()..]
    }

    fn code(&self) -> String {
        let lengths = &LENGTHS[3 - self.axes.len()..];
        let mut values = vec![[0, 1, 1]; 3 - self.axes.len()];
        values.extend(self.axes.iter().zip(lengths).map(|(axis, &whole)| axis.values(whole)));
        format!(
            "{{[](void *start) {{ typedef int Array{}; {};\n#pragma omp target update from({})\n}}, {}}},",
            lengths.iter().map(|length| format!("[{length}]")).collect::<String>(),
            ARRAYS[self.array].1,
            self.spelling(),
            format!("{values:?}").replace('[', "{").replace(']', "}"),
        )
    }

    /// Whether it belongs in each row of the docs' table.
    fn undetectable_kinds(&self, clang: u32, has_names: bool) -> [bool; 5] {
        let sections = self.sections();
        let inner = sections.get(1..).unwrap_or_default();
        let outer = &sections[..sections.len().saturating_sub(1)];
        let has_step = |axis: &Axis| !axis.part(2).is_empty();
        let is_noticed_step = |axis: &Axis| match clang {
            19 => false,
            22 => has_step(axis) && !axis.is_variable(2),
            _ => has_step(axis),
        };
        let has_noticed_gaps = sections.iter().any(is_noticed_step)
            || inner.iter().any(|axis| axis.is_partial_by_constants());
        let has_outer_offset = outer.iter().any(|axis| has_step(axis) && axis.part(0) != "0");
        let has_subscript = sections.len() < self.axes.len() || self.array == 3;
        let has_open_step = inner.iter().any(|axis| has_step(axis) && axis.part(1).is_empty());
        let is_nameless_with_gaps = !has_names && has_noticed_gaps;
        [
            !has_noticed_gaps && inner.iter().any(|axis| axis.0 != ":"),
            !has_names && !has_noticed_gaps && sections.iter().any(has_step),
            is_nameless_with_gaps && has_subscript,
            is_nameless_with_gaps && has_outer_offset && clang < 23,
            is_nameless_with_gaps && has_open_step,
        ]
    }

    /// Such a section must not be refused either.
    fn is_plain(&self, clang: u32) -> bool {
        let is_plain = |axis: &Axis| !axis.is_variable(0) && axis.part(2).is_empty();
        let has_whole_name = self.array < 2 || self.array == 2 && clang > 19;
        has_whole_name && self.axes[0].is_section() && self.axes.iter().all(is_plain)
    }
}

fn shapes() -> Vec<Shape> {
    let all = [&FEW_AXES[..], &MORE_AXES].concat();
    let mut shapes = Vec::new();
    for array in 0..ARRAYS.len() {
        let kinds: [&[&str]; 3] =
            if array == 0 { [&all, &all, &FEW_AXES] } else { [&all, &FEW_AXES, &[]] };
        for (rank, kinds) in (1..).zip(kinds) {
            for number in 0..kinds.len().pow(rank) {
                let axis = |place| Axis(kinds[number / kinds.len().pow(place) % kinds.len()]);
                shapes.push(Shape { array, axes: (0..rank).map(axis).collect() });
            }
        }
    }
    // clang wants the length of the first section.
    shapes.retain(|shape| shape.sections().first().is_none_or(|axis| !axis.part(1).is_empty()));
    shapes
}

fn updates_are_right_or_refused(rig: Rig, has_names: bool) -> Outcome {
    let (shapes, name) = (shapes(), format!("sections_{}_{has_names}", rig.label()));
    let mut text = "#include \"sections.h\"\nint main() { static Update all[] = {\n".to_owned();
    shapes.iter().try_for_each(|shape| writeln!(text, "{}", shape.code()))?;
    let source = WORK.join(format!("{name}.cpp"));
    fs::write(&source, text + "};\njudge_all(all); }\n")?;
    let flags = ["-O0", "-I.", if has_names { "-gline-tables-only" } else { "-g0" }];
    let program = rig.build(&source.to_string_lossy(), &name, &flags)?;
    let [verdicts, messages] = texts_of(&mut rig.run(&program)?)?;
    assert_eq!(verdicts.lines().count(), shapes.len());
    let named = messages.lines().filter(|line| line.contains("]' ")).count();
    assert_eq!(named, if has_names { verdicts.matches("refused").count() } else { 0 });
    let kinds = |shape: &Shape| shape.undetectable_kinds(rig.1, has_names);
    let is_fault = |(shape, verdict): &(&Shape, &str)| match *verdict {
        "wrong" => !kinds(shape).contains(&true),
        "refused" => shape.is_plain(rig.1),
        _ => false,
    };
    let faults = shapes.iter().zip(verdicts.lines()).filter(is_fault);
    let faults = faults.map(|(shape, verdict)| format!("{} is {verdict}", shape.spelling()));
    assert_eq!(faults.collect::<Vec<_>>(), [""; 0]);
    for row in 0..5 {
        let mut listed =
            shapes.iter().zip(verdicts.lines()).filter(|it| kinds(it.0)[row]).peekable();
        assert!(
            listed.peek().is_none() || listed.any(|it| it.1 == "wrong"),
            "row {row} is needless"
        );
    }
    Ok(())
}

pub fn all() -> Vec<Trial> {
    let rigs = [CPU_19, CPU, CPU_23].into_iter().flat_map(|rig| [(rig, true), (rig, false)]);
    let one = |(rig, has_names): (Rig, bool)| {
        let name = if has_names { "with_names" } else { "without_names" };
        trial(format!("{}::sections::{name}", rig.label()), move || {
            updates_are_right_or_refused(rig, has_names)
        })
    };
    rigs.map(one).collect()
}
