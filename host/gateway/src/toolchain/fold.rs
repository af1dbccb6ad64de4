//! Two core modules in a component that looks facts up, where wit-component makes three.
//!
//! An import needs the policy's memory, which exists only once the policy has its imports.
//! wit-component breaks that circle with a *shim* module, whose functions call through a table, and
//! a *fixup* module, which fills the table afterwards. Every decision instantiates all three.
//!
//! Here the policy's own module takes over the shim's job. Each import becomes a function that calls
//! through a new place at the end of its table, so no function changes its index.

use std::collections::HashMap;
use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode, ReencodeComponent, component_utils, utils};
use wasm_encoder::{
    CodeSection, Component, ConstExpr, ExportKind, ExportSection, Function, FunctionSection,
    InstanceSection, Module, ModuleArg, ModuleSection, TableType,
};
use wasmparser::{
    BinaryReaderError, ComponentAlias, Instance, KnownCustom, Parser, Payload, TypeRef, Validator,
};

type Outcome<T = ()> = Result<T, reencode::Error>;

// The order in which wit-component writes the core modules, and their first instance.
const MAIN_MODULE: u32 = 0;
const SHIM_MODULE: u32 = 1;
const FIXUP_MODULE: u32 = 2;
const SHIM_INSTANCE: u32 = 0;
/// The name under which the fixup takes the shim's table.
const SHIM_TABLE: &str = "$imports";

/// Folds the shim of a `component` made from `module`. One that is laid out otherwise stays as it is.
pub(super) fn fold(component: Vec<u8>, module: &[u8]) -> Outcome<Vec<u8>> {
    let Some(shim) = Shim::of(&component)? else { return Ok(component) };
    let Some(layout) = Layout::of(module, &shim)? else { return Ok(component) };
    let mut folded = Component::new();
    let mut folding = Folding { layout: &layout, modules: 0, instances: 0 };
    folding.parse_component(&mut folded, Parser::new(0), &component)?;
    let folded = folded.finish();
    Validator::new().validate_all(&folded)?;
    Ok(folded)
}

/// The policy's imports, and where they go in its table.
struct Layout {
    imports: Vec<Import>,
    first_place: u32,
    main_instance: u32,
}

struct Import {
    /// Its place in the shim's table.
    number: u32,
    type_index: u32,
    parameters: u32,
}

/// How a component gives the policy its imports.
struct Shim<'a> {
    /// The number of each function, by its interface and its name.
    numbers: HashMap<(&'a str, &'a str), u32>,
    main_instance: u32,
}

impl Layout {
    /// None unless the shim gives `module` all its imports, and that has one table that cannot grow.
    fn of(module: &[u8], shim: &Shim<'_>) -> Result<Option<Self>, BinaryReaderError> {
        let (mut types, mut imports, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(it) => types = all(it.into_iter_err_on_gc_types())?,
                Payload::ImportSection(it) => imports = all(it.into_imports())?,
                Payload::TableSection(it) => tables = all(it)?,
                _ => {}
            }
        }
        let function = |import: wasmparser::Import<'_>| {
            let TypeRef::Func(type_index) = import.ty else { return None };
            let parameters = types.get(type_index as usize)?.params().len().try_into().ok()?;
            let number = *shim.numbers.get(&(import.module, import.name))?;
            Some(Import { number, type_index, parameters })
        };
        let imports = imports.into_iter().map(function).collect::<Option<_>>();
        let first_place = match &tables[..] {
            [it] if it.ty.maximum == Some(it.ty.initial) => it.ty.initial.try_into().ok(),
            _ => None,
        };
        let main_instance = shim.main_instance;
        Ok(imports.zip(first_place).map(|(imports, first_place)| Self {
            imports,
            first_place,
            main_instance,
        }))
    }

    /// The policy's table, with a place for each import.
    fn table(&self, before: TableType) -> TableType {
        let size = u64::from(self.first_place) + self.imports.len() as u64;
        TableType { minimum: size, maximum: Some(size), ..before }
    }

    fn place(&self, number: u32) -> i32 {
        (self.first_place + number).cast_signed()
    }
}

impl<'a> Shim<'a> {
    /// None unless the shim is instantiated first, and passes on the component's first core functions.
    fn of(component: &'a [u8]) -> Result<Option<Self>, BinaryReaderError> {
        let (mut instances, mut aliases) = (Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(component) {
            match payload? {
                Payload::InstanceSection(it) => instances.extend(all(it)?),
                Payload::ComponentAliasSection(it) => aliases.extend(all(it)?),
                _ => {}
            }
        }
        let mut made = (0..).zip(&instances).filter_map(|(index, instance)| match instance {
            Instance::Instantiate { module_index, args } => Some((index, *module_index, args)),
            Instance::FromExports(_) => None,
        });
        let (Some((SHIM_INSTANCE, SHIM_MODULE, _)), Some((main_instance, MAIN_MODULE, interfaces))) =
            (made.next(), made.next())
        else {
            return Ok(None);
        };

        let mut numbers = HashMap::new();
        for interface in interfaces {
            if let Some(Instance::FromExports(functions)) = instances.get(interface.index as usize)
            {
                numbers.extend(functions.iter().map(|it| ((interface.name, it.name), it.index)));
            }
        }
        // An index is then also the number. Validation could not tell `has-role` from `has-permission`.
        let of_shim = aliases.iter().filter_map(|alias| match alias {
            ComponentAlias::CoreInstanceExport { instance_index: SHIM_INSTANCE, name, .. } => {
                name.parse::<usize>().ok()
            }
            _ => None,
        });
        Ok(of_shim.eq(0..numbers.len()).then_some(Self { numbers, main_instance }))
    }
}

fn all<T, E>(items: impl IntoIterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
    items.into_iter().collect()
}

/// Rewrites the component. It counts the core modules and instances that it has passed.
struct Folding<'a> {
    layout: &'a Layout,
    modules: u32,
    instances: u32,
}

impl Reencode for Folding<'_> {
    type Error = Infallible;
}

impl ReencodeComponent for Folding<'_> {
    fn module_index(&mut self, index: u32) -> u32 {
        if index > SHIM_MODULE { index - 1 } else { MAIN_MODULE }
    }

    /// The shim's instance, those that passed its functions on, and the policy's are now one.
    fn instance_index(&mut self, index: u32) -> u32 {
        index.saturating_sub(self.layout.main_instance)
    }

    fn parse_instance(&mut self, into: &mut InstanceSection, instance: Instance<'_>) -> Outcome {
        match self.instances {
            SHIM_INSTANCE => drop(into.instantiate(MAIN_MODULE, [] as [(&str, ModuleArg); 0])),
            number if number <= self.layout.main_instance => {}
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
        let (number, mut module) = (self.modules, Module::new());
        self.modules += 1;
        match number {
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
            into.export(&import.number.to_string(), ExportKind::Func, index);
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
            code.i32_const(self.0.place(import.number)).call_indirect(0, import.type_index).end();
            into.function(&function);
        }
        utils::parse_code_section(self, into, section)
    }
}

/// Has the fixup fill the new places of the policy's table.
struct Fixup<'a>(&'a Layout);

impl Reencode for Fixup<'_> {
    type Error = Infallible;

    fn table_type(&mut self, table: wasmparser::TableType) -> Outcome<TableType> {
        Ok(self.0.table(utils::table_type(self, table)?))
    }

    /// Its one constant says where in the table it begins.
    fn const_expr(&mut self, _: wasmparser::ConstExpr<'_>) -> Outcome<ConstExpr> {
        Ok(ConstExpr::i32_const(self.0.place(0)))
    }
}
