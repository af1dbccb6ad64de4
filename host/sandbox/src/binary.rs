//! The outermost layer of a component's bytes, read without compiling anything.

use wasmparser::{BinaryReader, Parser};

use crate::Defect;

const MAGIC: &[u8] = b"\0asm";
const HEADER_LENGTH: usize = 8;
const CUSTOM_SECTION: u8 = 0;

/// The content of the component's own custom section called `name`.
pub fn custom_section<'a>(component: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let sections = sections(component).ok()?;
    sections.into_iter().filter(|(id, _)| *id == CUSTOM_SECTION).find_map(|(_, content)| {
        let mut reader = BinaryReader::new(content, 0);
        (reader.read_string().ok()? == name).then(|| content.get(reader.current_position()..))?
    })
}

/// Each section's id and content, or the plainest account of why these bytes are no component.
pub(crate) fn sections(component: &[u8]) -> Result<Vec<(u8, &[u8])>, Defect> {
    if component.is_empty() {
        return Err(Defect::Empty);
    }
    if !component.starts_with(MAGIC) && !MAGIC.starts_with(component) {
        return Err(Defect::NotWasm);
    }
    if Parser::is_core_wasm(component) {
        return Err(Defect::CoreModule);
    }
    let body = component.get(HEADER_LENGTH..).ok_or(Defect::Cut)?;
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
