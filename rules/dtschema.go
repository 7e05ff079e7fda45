package rules

var _ = register(&Rule{
	Name:    "dtschema",
	Summary: "a binding or a board does not validate",
	Doc: `Finds what "make dt_binding_check" newly says of a changed binding and its
example, and what CHECK_DTBS=y newly says of a changed board. A binding or an
example that stops make is an error of the rule build.

Why: the device tree maintainers' robot answers every patch that adds one.

Fix: what the tool says. Mend the binding, or the node that does not follow it.

Cannot see: the boards and the examples of other bindings that a changed binding
no longer allows. It is only ever a warning.`,
	DependsOnBase:      true,
	MessageNamesSymbol: true,
	check:              warningsOf("dtschema"),
	fault:              sameWarning,
	rank:               24,
})
