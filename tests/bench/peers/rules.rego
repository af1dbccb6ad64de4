# The `standard` policy's rules for a process.
package standard

one := verdict(input.process)

all := [verdict(process) | some process in input.processes]

verdict(process) := "barred" if {
	barred(process)
} else := "internal" if {
	process.owner == "assistant"
} else := "internal" if {
	process.data_access != "read_write"
} else := "hidden" if {
	process.hidden
	not bulk_action(process)
} else := "unreachable" if {
	not process.reachable
} else := "not-writable" if {
	not_writable(process)
} else := "no-permission" if {
	needed := process.permission
	not needed in input.permissions
} else := "not-reviewed" if {
	not process.name in data.reviewed
	not bulk_action(process)
} else := "beyond-a-card" if {
	"file" in process.kinds
} else := "beyond-a-card" if {
	"password" in process.required_kinds
} else := "beyond-a-card" if {
	unknown_component(process)
} else := "allow"

barred(process) if input.channel in process.denied_channels

# The fastest form that was found: one search of all the names, a line each, for all the patterns.
# A loop of `contains` is half as slow again, and `regex.match` over twice as slow.
barred(process) if {
	names := lower(concat("\n", ["", process.name, concat("\n", process.changed), ""]))
	strings.replace_n(data.barred, names) != names
}

# Under the virtual machine, a loop in the chain above would leave the verdict undefined.
not_writable(process) if {
	some entity in process.changed
	not entity in data.writable
}

unknown_component(process) if {
	some component in process.components
	not component in data.card_components
}

bulk_action(process) if process.builtin in data.bulk_actions
