//! Learns about the kernels from a first build, in which every function and variable has a section
//! of its own. The relocations between sections show what each kernel can reach.

use std::collections::{HashMap, HashSet};

use object::{
    File, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionIndex,
    SectionKind, SymbolKind,
};
use offload_cpu_image::Method;

use crate::cpu::arch;
use crate::cpu::outline::{self, Instance, Outline};

#[derive(Default)]
struct Section<'a> {
    data: &'a [u8],
    function: Option<&'a str>,
    is_outline: bool,
    shared_bytes: u64,
    /// Each offset that refers to another section.
    references: Vec<(u64, SectionIndex)>,
    /// The undefined symbols that it refers to.
    imports: Vec<&'a str>,
}

fn any_imports(sections: &[&Section], name: &str) -> bool {
    sections.iter().any(|section| section.imports.contains(&name))
}

/// The kernels, and whether any may ask for `__gpu_lane_mask`. `None` if the object is not what
/// the prelude should produce.
pub fn read(object: &[u8]) -> Option<(Vec<Instance>, bool)> {
    let file = File::parse(object).ok()?;
    let (sections, address_taken) = read_sections(&file)?;
    let reach = |roots: Vec<SectionIndex>| {
        let mut seen: HashSet<_> = roots.iter().copied().collect();
        let (mut pending, mut found) = (roots, Vec::new());
        while let Some(section) = pending.pop().map(|index| &sections[&index]) {
            let targets = section.references.iter().map(|reference| reference.1);
            pending.extend(targets.filter(|&target| seen.insert(target)));
            found.push(section);
        }
        found
    };
    // Any kernel may come by a pointer to these.
    let anywhere = reach(address_taken);

    let describe = |kernel: &Section| {
        let mut targets = kernel.references.iter().map(|reference| &sections[&reference.1]);
        let outline = targets.find(|section| section.is_outline)?;
        let words: Vec<_> =
            outline.data.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let entry = outline.references.iter().find(|(offset, _)| *offset == 0)?.1;
        let reached = reach(vec![entry]);
        let may_call = |name| any_imports(&reached, name) || any_imports(&anywhere, name);
        Some(Instance {
            name: kernel.function?.into(),
            entry: sections[&entry].function?.into(),
            outline: Outline::read(&words)?,
            static_shared: reached.iter().map(|section| section.shared_bytes).sum(),
            method: if may_call("__offload_needs_stacks") { Method::Stacks } else { Method::Loop },
            reason: String::new(),
        })
    };
    let in_order = file.sections().map(|section| &sections[&section.index()]);
    let kernels = in_order.filter(|section| section.imports.contains(&outline::LINK));
    let needs_places = sections.values().any(|it| it.imports.contains(&"__offload_needs_places"));
    Some((kernels.map(describe).collect::<Option<_>>()?, needs_places))
}

type Sections<'a> = HashMap<SectionIndex, Section<'a>>;

/// Also returns the functions whose address the program takes.
fn read_sections<'a>(file: &File<'a>) -> Option<(Sections<'a>, Vec<SectionIndex>)> {
    let mut sections: Sections =
        file.sections().map(|section| (section.index(), Section::default())).collect();
    for symbol in file.symbols() {
        let Some(section) = symbol.section_index().and_then(|at| sections.get_mut(&at)) else {
            continue;
        };
        let name = symbol.name().ok()?;
        match symbol.kind() {
            SymbolKind::Text => section.function = Some(name),
            SymbolKind::Data => section.is_outline |= name.contains(outline::VARIABLE),
            SymbolKind::Tls if !name.contains("__offload_tls_") => {
                section.shared_bytes += symbol.size();
            }
            _ => {}
        }
    }

    let mut address_taken = Vec::new();
    for source in file.sections().filter(|section| section.name() != Ok(".eh_frame")) {
        let mut section = sections.remove(&source.index())?;
        section.data = source.data().ok()?;
        for (offset, relocation) in source.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(symbol).ok()?;
            let Some(target) = symbol.section_index() else {
                section.imports.extend(symbol.name());
                continue;
            };
            section.references.push((offset, target));
            let takes_address = match source.kind() {
                SectionKind::Text => !arch::ends_in_branch(section.data.get(..offset as usize)?),
                // A relative entry belongs to the table of a switch.
                _ => relocation.kind() == RelocationKind::Absolute && !section.is_outline,
            };
            if takes_address && sections.get(&target).is_some_and(|to| to.function.is_some()) {
                address_taken.push(target);
            }
        }
        sections.insert(source.index(), section);
    }
    let is_known = |reference: &(u64, SectionIndex)| sections.contains_key(&reference.1);
    let is_closed = sections.values().flat_map(|section| &section.references).all(is_known);
    is_closed.then_some((sections, address_taken))
}
