"""Functions of the model."""

from onnx import AttributeProto, helper

from differential.builder import collect_input_names
from differential.generators import generator
from differential.generators.control_flow import MAX_NESTING, build_body

DOMAIN = "local"


def refer_to_attributes(g, nodes):
    """Turns some attributes of the nodes into references. Returns those that a call gives, and the defaults."""
    given, defaults = {}, []
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        if attribute.type == AttributeProto.GRAPH or g.flip_coin():
            continue
        name, value = f"a{len(given) + len(defaults)}", helper.get_attribute_value(attribute)
        if g.flip_coin(0.7):
            given[name] = value
        else:
            defaults.append(helper.make_attribute(name, value, attr_type=attribute.type))
        attribute.CopyFrom(AttributeProto(name=attribute.name, type=attribute.type, ref_attr_name=name))
    return given, defaults


@generator(4)
def add_function(g):
    """A second call may have other operands, so it must not reuse the cached result of the first."""
    g.require(g.depth < MAX_NESTING)
    with g.open_subgraph() as nodes:
        result = build_body(g, nodes)
    produced = {name for node in nodes for name in node.output}
    parameters = sorted({name for node in nodes for name in collect_input_names(node)} - produced)
    given, defaults = refer_to_attributes(g, nodes)
    name = f"F{len(g.functions)}"
    imports = [helper.make_opsetid(*each) for each in {DOMAIN: 1, **g.imports}.items()]
    g.functions.append(
        helper.make_function(DOMAIN, name, parameters, [result.name], nodes, imports, list(given), defaults)
    )
    operands = [g.values_by_name[parameter] for parameter in parameters]
    g.add(f"{DOMAIN}.{name}", *operands, **given)
    if g.flip_coin(0.4):
        others = [
            g.make_tensor(each.shape) if each.is_tensor and each.dtype == "float32" else each for each in operands
        ]
        g.add(f"{DOMAIN}.{name}", *others, **given)
