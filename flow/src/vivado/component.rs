//! `component.xml`: IP-XACT 1685-2009, with the names and the layout that Vivado's packager uses.

use boards::Register;
use hdl::Terminal;
use network::Diagnostic;

use super::ip::{Interface, Ip};
use super::xml::{Element, leaf, node};
use crate::Result;

const SYNTHESIS: View = View("xilinx_anylanguagesynthesis", "Synthesis", "synthesis");
const SIMULATION: View = View("xilinx_anylanguagebehavioralsimulation", "Simulation", "simulation");
const GUI: View = View("xilinx_xpgui", "UI Layout", "xgui.ui");
/// The oldest release that knows all that the file holds.
const VIVADO_VERSION: &str = "2020.1";
/// Vivado always writes a date. A true one would make two runs of `emit` differ.
const CREATED: &str = "2000-01-01T00:00:00Z";

pub fn write(ip: &Ip) -> Result<String> {
    let hdl_view =
        |view: View| view.element([leaf("language", "Verilog"), leaf("modelName", ip.name)]);
    let views = node("views", [hdl_view(SYNTHESIS), hdl_view(SIMULATION), GUI.element([])]);
    let display_name = format!("{}_v1_0", ip.name);
    let component_name = leaf("value", &display_name)
        .with("resolve", "user")
        .with("id", "PARAM_VALUE.Component_Name")
        .with("order", 1);
    let children = [
        leaf("vendor", ip.vendor),
        leaf("library", ip.library),
        leaf("name", ip.name),
        leaf("version", ip.version),
        node("busInterfaces", ip.interfaces.iter().map(|it| interface(ip, it))),
        node("memoryMaps", [memory_map(ip)]),
        node("model", [views, node("ports", ip.ports.iter().map(port))]),
        node("fileSets", file_sets(ip)),
        leaf("description", &ip.description),
        node("parameters", [named("parameter", "Component_Name").and([component_name])]),
        node("vendorExtensions", extensions(ip)),
    ];
    let component = node("component", children)
        .with("xmlns:xilinx", "http://www.xilinx.com")
        .with("xmlns:spirit", "http://www.spiritconsortium.org/XMLSchema/SPIRIT/1685-2009")
        .with("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
    Ok(component.document().map_err(Diagnostic::internal)?)
}

fn named(element: &str, name: &str) -> Element {
    node(element, [leaf("name", name)])
}

fn number(element: &str, value: usize) -> Element {
    leaf(element, value).with("format", "long")
}

fn interface(ip: &Ip, interface: &Interface) -> Element {
    let &Interface { name, bus: [library, bus], mode, .. } = interface;
    let definition = |element, name: &str| {
        let vendor = node(element, []).with("vendor", "xilinx.com");
        vendor.with("library", library).with("name", name).with("version", "1.0")
    };
    let registers =
        (name == ip.control).then(|| node("memoryMapRef", []).with("memoryMapRef", name));
    let ports = interface.ports.iter().map(|(logical, physical)| {
        node("portMap", [named("logicalPort", logical), named("physicalPort", physical)])
    });
    let parameters = interface.parameters.iter().map(|(parameter, value)| {
        let id = format!("BUSIFPARAM_VALUE.{}.{parameter}", name.to_uppercase());
        named("parameter", parameter).and([leaf("value", value).with("id", id)])
    });
    named("busInterface", name).and([
        definition("busType", bus),
        definition("abstractionType", &format!("{bus}_rtl")),
        node(mode, registers),
        node("portMaps", ports),
        node("parameters", parameters),
    ])
}

fn memory_map(ip: &Ip) -> Element {
    let block = named("addressBlock", ip.address_block).and([
        number("baseAddress", 0),
        number("range", ip.address_range),
        number("width", Register::BITS),
        leaf("usage", "register"),
        leaf("access", "read-write"),
    ]);
    named("memoryMap", ip.control).and([block.and(ip.registers.iter().map(register))])
}

fn register(register: &Register) -> Element {
    let access = || leaf("access", if register.writable { "read-write" } else { "read-only" });
    let fields = register.flags.iter().enumerate().map(|(bit, flag)| {
        let place = [leaf("bitOffset", bit), number("bitWidth", 1)];
        named("field", flag.name)
            .and([leaf("description", flag.meaning)])
            .and(place)
            .and([access()])
    });
    let properties = [
        leaf("description", register.meaning),
        leaf("addressOffset", register.offset),
        number("size", Register::BITS),
        access(),
    ];
    named("register", register.name).and(properties).and(fields)
}

/// Its name, its title, and the step of Vivado's that reads it.
#[derive(Clone, Copy)]
struct View(&'static str, &'static str, &'static str);

impl View {
    fn file_set(self) -> String {
        format!("{}_view_fileset", self.0)
    }

    fn element(self, model: impl IntoIterator<Item = Element>) -> Element {
        let Self(name, title, step) = self;
        let step = leaf("envIdentifier", format!(":vivado.xilinx.com:{step}"));
        let files = node("fileSetRef", [leaf("localName", self.file_set())]);
        named("view", name).and([leaf("displayName", title), step]).and(model).and([files])
    }
}

fn port(&Terminal { name, width, is_output }: &Terminal) -> Element {
    let direction = leaf("direction", if is_output { "out" } else { "in" });
    let vector =
        (width > 1).then(|| node("vector", [number("left", width - 1), number("right", 0)]));
    let views = [SYNTHESIS, SIMULATION].map(|view| leaf("viewNameRef", view.0));
    let types = node("wireTypeDefs", [node("wireTypeDef", [leaf("typeName", "wire")]).and(views)]);
    named("port", name).and([node("wire", [direction]).and(vector).and([types])])
}

fn file_sets(ip: &Ip) -> [Element; 3] {
    // The schema has no `fileType` for memory or constraint files.
    let file = |path: &str, known: Option<&str>, own: &[&str]| {
        let own = own.iter().map(|kind| leaf("userFileType", kind));
        named("file", path).and(known.map(|kind| leaf("fileType", kind))).and(own)
    };
    let sources = || {
        let memories = ip.memories.iter().map(|path| file(path, None, &["mem"]));
        memories.chain(ip.verilog.iter().map(|path| file(path, Some("verilogSource"), &[])))
    };
    let set = |view: View| named("fileSet", &view.file_set());
    let constraints = file(&ip.constraints, None, &["xdc", "USED_IN_out_of_context"]);
    [
        set(SYNTHESIS).and([constraints]).and(sources()),
        set(SIMULATION).and(sources()),
        set(GUI).and([file(&ip.gui, Some("tclSource"), &["XGUI_VERSION_2"])]),
    ]
}

fn extensions(ip: &Ip) -> [Element; 2] {
    let family = |name| leaf("xilinx:family", name).with("xilinx:lifeCycle", "Production");
    let core = [
        node("xilinx:supportedFamilies", ip.families.iter().map(family)),
        node("xilinx:taxonomies", [leaf("xilinx:taxonomy", "/UserIP")]),
        leaf("xilinx:displayName", ip.name),
        // It suits other families too, since the Verilog names no vendor's cell.
        leaf("xilinx:autoFamilySupportLevel", "level_1"),
        leaf("xilinx:definitionSource", "package_project"),
        leaf("xilinx:coreRevision", ip.revision),
        leaf("xilinx:coreCreationDateTime", CREATED),
    ];
    let packaging = [leaf("xilinx:xilinxVersion", VIVADO_VERSION)];
    [node("xilinx:coreExtensions", core), node("xilinx:packagingInfo", packaging)]
}
