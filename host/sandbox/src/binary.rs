//! Reads a component's top-level sections without compiling it.

use wasmparser::{
    BinaryReader, ComponentExport, ComponentImport, FromReader, MemorySectionReader, Parser,
    SectionLimited,
};

use crate::Defect;
use crate::error::printable;

const MAGIC: &[u8] = b"\0asm";
const HEADER_LENGTH: usize = 8;
const PAGE_BYTES: u64 = 64 * 1024;
const CUSTOM_SECTION: u8 = 0;
const MODULE_SECTION: u8 = 1;
const MEMORY_SECTION: u8 = 5;
const IMPORT_SECTION: u8 = 10;
const EXPORT_SECTION: u8 = 11;

/// The names of a component's imports and exports, escaped for a terminal.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

/// Lists the imports and exports of any component, whether or not it is a policy.
pub fn outline(component: &[u8]) -> Result<Outline, Defect> {
    let mut outline = Outline::default();
    for (id, content) in sections(component)? {
        match id {
            IMPORT_SECTION => {
                outline.imports.extend(names(content, |it: ComponentImport| it.name.name)?)
            }
            EXPORT_SECTION => {
                outline.exports.extend(names(content, |it: ComponentExport| it.name.name)?)
            }
            _ => {}
        }
    }
    Ok(outline)
}

fn names<'a, Item: FromReader<'a>>(
    section: &'a [u8],
    name: impl Fn(Item) -> &'a str,
) -> Result<Vec<String>, Defect> {
    SectionLimited::new(BinaryReader::new(section, 0))
        .and_then(|items| items.into_iter().map(|item| Ok(printable(name(item?)))).collect())
        .map_err(|error| Defect::Invalid(printable(error)))
}

/// The content of the component's own custom section called `name`.
pub fn custom_section<'a>(component: &'a [u8], name: &str) -> Option<&'a [u8]> {
    named(sections(component).ok()?, name)
}

/// The bytes of memory with which the component's own core modules start.
pub(crate) fn initial_memory(component: &[u8]) -> u64 {
    let sections = modules(component).flatten().filter(|(id, _)| *id == MEMORY_SECTION);
    let memories = sections.flat_map(|(_, it)| MemorySectionReader::new(BinaryReader::new(it, 0)));
    let pages = memories.flatten().map_while(Result::ok).map(|memory| memory.initial).max();
    pages.unwrap_or(0).saturating_mul(PAGE_BYTES)
}

/// The sections of each core module. Malformed ones are skipped, for the compiler to report.
fn modules(component: &[u8]) -> impl Iterator<Item = Vec<(u8, &[u8])>> {
    let sections = sections(component).unwrap_or_default();
    let modules = sections.into_iter().filter(|(id, _)| *id == MODULE_SECTION);
    modules.filter_map(|(_, module)| after_header(module).ok())
}

fn named<'a>(sections: Vec<(u8, &'a [u8])>, name: &str) -> Option<&'a [u8]> {
    sections.into_iter().filter(|(id, _)| *id == CUSTOM_SECTION).find_map(|(_, content)| {
        let mut reader = BinaryReader::new(content, 0);
        (reader.read_string().ok()? == name).then(|| content.get(reader.current_position()..))?
    })
}

/// Each section's id and content, or the most specific reason why this is not a component.
pub fn sections(component: &[u8]) -> Result<Vec<(u8, &[u8])>, Defect> {
    if component.is_empty() {
        return Err(Defect::Empty);
    }
    if !component.starts_with(MAGIC) && !MAGIC.starts_with(component) {
        return Err(Defect::NotWasm);
    }
    if Parser::is_core_wasm(component) {
        return Err(Defect::CoreModule);
    }
    after_header(component)
}

fn after_header(binary: &[u8]) -> Result<Vec<(u8, &[u8])>, Defect> {
    let body = binary.get(HEADER_LENGTH..).ok_or(Defect::Cut)?;
    let mut reader = BinaryReader::new(body, 0);
    let mut sections = Vec::new();
    while !reader.eof() {
        sections.push(section(&mut reader).map_err(|_| Defect::Cut)?);
    }
    Ok(sections)
}

fn section<'a>(reader: &mut BinaryReader<'a>) -> wasmparser::Result<(u8, &'a [u8])> {
    let id = reader.read_u8()?;
    let length = reader.read_var_u32()?;
    Ok((id, reader.read_bytes(length as usize)?))
}
