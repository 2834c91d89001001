"""Reads an OCI seccomp profile, and writes libseccomp's filter for this machine's architecture."""

import errno
import json
import sys

import seccomp


def action(name, code=errno.EPERM):
    return {"SCMP_ACT_ALLOW": seccomp.ALLOW, "SCMP_ACT_ERRNO": seccomp.ERRNO(code)}[name]


def comparison(argument):
    operator = getattr(seccomp, argument["op"].removeprefix("SCMP_CMP_"))
    return seccomp.Arg(
        argument["index"], operator, argument.get("value", 0), argument.get("valueTwo", 0)
    )


profile = json.load(sys.stdin)
default = action(profile["defaultAction"])
compiled = seccomp.SyscallFilter(default)
for rule in profile["syscalls"]:
    outcome = action(rule["action"], rule.get("errnoRet", errno.EPERM))
    for name in rule["names"]:
        # As runtimes do, pass over a rule that repeats the default, and a call that is unknown.
        if outcome != default and seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) != -1:
            compiled.add_rule(outcome, name, *map(comparison, rule.get("args", [])))
compiled.export_bpf(sys.stdout)
