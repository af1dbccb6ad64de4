//! Merges wit-component's shim module into the policy's own.
//!
//! An import needs the policy's memory, which exists only once the policy has its imports.
//! wit-component breaks that circle with a *shim* module, whose functions call through a table, and
//! a *fixup* module, which fills the table afterwards. Every decision instantiates all three.
//!
//! Here the policy's own module takes over the shim's job. Each import becomes a function that calls
//! through a new slot at the end of its table, so no function changes its index.

use std::collections::HashMap;
use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode, ReencodeComponent, component_utils, utils};
use wasm_encoder::{
    CodeSection, Component, ConstExpr, ExportKind, ExportSection, Function, FunctionSection,
    InstanceSection, Module, ModuleArg, ModuleSection, TableType,
};
use wasmparser::{ComponentAlias, Instance, KnownCustom, Parser, Payload, TypeRef, Validator};

type Outcome<T = ()> = Result<T, reencode::Error>;

// The order in which wit-component writes the core modules.
const MAIN_MODULE: u32 = 0;
const SHIM_MODULE: u32 = 1;
const FIXUP_MODULE: u32 = 2;
/// The shim is instantiated first.
const SHIM_INSTANCE: u32 = 0;
/// The name under which the fixup takes the shim's table.
const SHIM_TABLE: &str = "$imports";

/// `component`, which was made from `module`, without its shim. None if it has no shim, or is laid
/// out in any but the usual way.
pub(super) fn without_shim(component: &[u8], module: &[u8]) -> Option<Vec<u8>> {
    let shim = Shim::of(component)?;
    let layout = Layout::of(module, &shim)?;
    let mut folded = Component::new();
    Folding { layout: &layout, main_instance: shim.main_instance, modules: 0, instances: 0 }
        .parse_component(&mut folded, Parser::new(0), component)
        .ok()?;
    Some(folded.finish()).filter(|it| Validator::new().validate_all(it).is_ok())
}

/// How a component gives the policy its imports.
struct Shim<'a> {
    /// Each function's slot in the shim's table, by its interface and its name.
    slots: HashMap<(&'a str, &'a str), u32>,
    main_instance: u32,
}

impl<'a> Shim<'a> {
    fn of(component: &'a [u8]) -> Option<Self> {
        let (mut instances, mut aliases) = (Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(component) {
            match payload.ok()? {
                Payload::InstanceSection(it) => instances.extend(all(it)?),
                Payload::ComponentAliasSection(it) => aliases.extend(all(it)?),
                // Until here, every core function is an alias.
                Payload::ComponentCanonicalSection(_) => break,
                _ => {}
            }
        }
        let mut made = (0..).zip(&instances).filter_map(|(index, instance)| match instance {
            Instance::Instantiate { module_index, args } => Some((index, *module_index, args)),
            Instance::FromExports(_) => None,
        });
        let ((SHIM_INSTANCE, SHIM_MODULE, _), (main_instance, MAIN_MODULE, interfaces)) =
            (made.next()?, made.next()?)
        else {
            return None;
        };

        let mut slots = HashMap::new();
        for interface in interfaces {
            if let Instance::FromExports(functions) = instances.get(interface.index as usize)? {
                slots.extend(functions.iter().map(|it| ((interface.name, it.name), it.index)));
            }
        }
        // Core function n must be the shim's export n. Validation would miss a swap of two look-ups
        // that have one type, as `has-role` and `has-permission` do.
        let exported = aliases.iter().filter_map(|alias| match alias {
            ComponentAlias::CoreInstanceExport { instance_index: SHIM_INSTANCE, name, .. } => {
                name.parse::<usize>().ok()
            }
            _ => None,
        });
        exported.eq(0..slots.len()).then_some(Self { slots, main_instance })
    }
}

/// The policy's imports, and where they go in its table.
struct Layout {
    imports: Vec<Import>,
    first_slot: u32,
}

struct Import {
    shim_slot: u32,
    type_index: u32,
    parameters: u32,
}

impl Layout {
    /// None unless `module` has all its imports from `shim`, and exactly one table, of fixed size.
    fn of(module: &[u8], shim: &Shim<'_>) -> Option<Self> {
        let (mut types, mut imports, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(module) {
            match payload.ok()? {
                Payload::TypeSection(it) => types = all(it.into_iter_err_on_gc_types())?,
                Payload::ImportSection(it) => imports = all(it.into_imports())?,
                Payload::TableSection(it) => tables = all(it)?,
                _ => {}
            }
        }
        let function = |import: wasmparser::Import<'_>| {
            let TypeRef::Func(type_index) = import.ty else { return None };
            let parameters = types.get(type_index as usize)?.params().len().try_into().ok()?;
            let shim_slot = *shim.slots.get(&(import.module, import.name))?;
            Some(Import { shim_slot, type_index, parameters })
        };
        let [table] = &tables[..] else { return None };
        let size = table.ty.maximum.filter(|&most| most == table.ty.initial)?;
        Some(Self {
            imports: imports.into_iter().map(function).collect::<Option<_>>()?,
            first_slot: size.try_into().ok()?,
        })
    }

    /// The policy's table, with a slot for each import.
    fn table(&self, before: TableType) -> TableType {
        let size = u64::from(self.first_slot) + self.imports.len() as u64;
        TableType { minimum: size, maximum: Some(size), ..before }
    }

    fn slot(&self, shim_slot: u32) -> i32 {
        (self.first_slot + shim_slot).cast_signed()
    }
}

fn all<T, E>(items: impl IntoIterator<Item = Result<T, E>>) -> Option<Vec<T>> {
    items.into_iter().map(Result::ok).collect()
}

/// Rewrites the component. It counts the core modules and instances that it has passed.
struct Folding<'a> {
    layout: &'a Layout,
    main_instance: u32,
    modules: u32,
    instances: u32,
}

impl Reencode for Folding<'_> {
    type Error = Infallible;
}

impl ReencodeComponent for Folding<'_> {
    /// The policy's module now stands for the shim too.
    fn module_index(&mut self, index: u32) -> u32 {
        index.saturating_sub(SHIM_MODULE)
    }

    /// The shim's instance, those that passed its functions on, and the policy's are now one.
    fn instance_index(&mut self, index: u32) -> u32 {
        index.saturating_sub(self.main_instance)
    }

    fn parse_instance(&mut self, into: &mut InstanceSection, instance: Instance<'_>) -> Outcome {
        match self.instances {
            SHIM_INSTANCE => {
                into.instantiate(MAIN_MODULE, [] as [(&str, ModuleArg); 0]);
            }
            index if index <= self.main_instance => {}
            _ => component_utils::parse_instance(self, into, instance)?,
        }
        self.instances += 1;
        Ok(())
    }

    fn parse_component_submodule(
        &mut self,
        into: &mut Component,
        parser: Parser,
        bytes: &[u8],
    ) -> Outcome {
        let (index, mut module) = (self.modules, Module::new());
        self.modules += 1;
        match index {
            MAIN_MODULE => Main(self.layout).parse_core_module(&mut module, parser, bytes)?,
            SHIM_MODULE => return Ok(()),
            FIXUP_MODULE => Fixup(self.layout).parse_core_module(&mut module, parser, bytes)?,
            _ => self.parse_core_module(&mut module, parser, bytes)?,
        }
        into.section(&ModuleSection(&module));
        Ok(())
    }

    /// Leaves out the names for debugging, which tell of the shim.
    fn parse_component_custom_section(
        &mut self,
        into: &mut Component,
        section: wasmparser::CustomSectionReader<'_>,
    ) -> Outcome {
        if !matches!(section.as_known(), KnownCustom::ComponentName(_)) {
            into.section(&self.custom_section(section)?);
        }
        Ok(())
    }
}

/// Gives the policy's module the shim's functions in place of its imports, and the shim's exports.
struct Main<'a>(&'a Layout);

impl Reencode for Main<'_> {
    type Error = Infallible;

    fn parse_import_section(
        &mut self,
        _: &mut wasm_encoder::ImportSection,
        _: wasmparser::ImportSectionReader<'_>,
    ) -> Outcome {
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        into: &mut FunctionSection,
        section: wasmparser::FunctionSectionReader<'_>,
    ) -> Outcome {
        for import in &self.0.imports {
            into.function(import.type_index);
        }
        utils::parse_function_section(self, into, section)
    }

    fn table_type(&mut self, table: wasmparser::TableType) -> Outcome<TableType> {
        Ok(self.0.table(utils::table_type(self, table)?))
    }

    fn parse_export_section(
        &mut self,
        into: &mut ExportSection,
        section: wasmparser::ExportSectionReader<'_>,
    ) -> Outcome {
        into.export(SHIM_TABLE, ExportKind::Table, 0);
        for (index, import) in (0..).zip(&self.0.imports) {
            into.export(&import.shim_slot.to_string(), ExportKind::Func, index);
        }
        utils::parse_export_section(self, into, section)
    }

    fn parse_code_section(
        &mut self,
        into: &mut CodeSection,
        section: wasmparser::CodeSectionReader<'_>,
    ) -> Outcome {
        for import in &self.0.imports {
            let mut function = Function::new([]);
            let mut code = function.instructions();
            for parameter in 0..import.parameters {
                code.local_get(parameter);
            }
            code.i32_const(self.0.slot(import.shim_slot)).call_indirect(0, import.type_index).end();
            into.function(&function);
        }
        utils::parse_code_section(self, into, section)
    }
}

/// Has the fixup fill the new slots of the policy's table.
struct Fixup<'a>(&'a Layout);

impl Reencode for Fixup<'_> {
    type Error = Infallible;

    fn table_type(&mut self, table: wasmparser::TableType) -> Outcome<TableType> {
        Ok(self.0.table(utils::table_type(self, table)?))
    }

    /// The fixup's only constant expression is the offset of its element segment.
    fn const_expr(&mut self, _: wasmparser::ConstExpr<'_>) -> Outcome<ConstExpr> {
        Ok(ConstExpr::i32_const(self.0.slot(0)))
    }
}
