package rules

var _ = register(&Rule{
	Name:    "sparse",
	Summary: "sparse has a new warning",
	Doc: `Finds what "make C=1" newly says of a changed source, and of the users of a
header whose annotations change, such as __iomem, __user, __rcu or __be32. Where
a header loses a declaration, it also reads the sources that have that name.

Why: it knows address spaces, byte orders and lock contexts, which the compiler
does not. netdev and the build robots run it on every patch.

Fix: what sparse says. A cast with __force hides the warning, and seldom mends
the fault.

Cannot see: anything, with a sparse that the tree's checker-valid.sh rejects.
The report's last line then says so. It is only ever a warning.`,
	DependsOnBase:      true,
	MessageNamesSymbol: true,
	check:              warningsOf("sparse"),
	fault:              sameWarning,
	rank:               23,
})
