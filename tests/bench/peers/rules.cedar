// The `standard` policy's rules for a process. Cedar cannot fold case, so the host also gives each
// name in lower case.

permit (principal, action, resource);

@rule("barred")
forbid (principal, action, resource)
when {
  context.denied_channels.contains(principal.channel) ||
  BARS(context.lower_name) ||
  (context has lower_entity && BARS(context.lower_entity)) ||
  (context has lower_creates && BARS(context.lower_creates))
};

@rule("internal")
forbid (principal, action, resource)
when { (context has owner && context.owner == "assistant") || context.data_access != "read_write" };

@rule("hidden")
forbid (principal, action, resource)
when { context.hidden }
unless { context has builtin && resource.bulk_actions.contains(context.builtin) };

@rule("unreachable")
forbid (principal, action, resource)
unless { context.reachable };

@rule("not-writable")
forbid (principal, action, resource)
when {
  (context has entity && !resource.writable.contains(context.entity)) ||
  (context has creates && !resource.writable.contains(context.creates))
};

@rule("no-permission")
forbid (principal, action, resource)
when { context has permission && !principal.permissions.contains(context.permission) };

@rule("not-reviewed")
forbid (principal, action, resource)
unless {
  resource.reviewed.contains(context.name) ||
  (context has builtin && resource.bulk_actions.contains(context.builtin))
};

@rule("beyond-a-card")
forbid (principal, action, resource)
when {
  context.kinds.contains("file") ||
  context.required_kinds.contains("password") ||
  !resource.card_components.containsAll(context.components)
};
