# shellcheck shell=bash
_slurmwrap_profiles() {
    slurmwrap completions --profiles 2>/dev/null
}

# Completes sbatch.PROFILE with what Slurm installed for sbatch.
_slurmwrap_suffixed() {
    if ! declare -F _command_offset >/dev/null; then
        compopt -o bashdefault -o default
        return
    fi
    local typed=${COMP_WORDS[0]} name=${1##*/} search
    local plain=${name%%.*} profile=${name#*.}
    COMP_WORDS[0]=$plain
    COMP_LINE=${COMP_LINE/"$typed"/$plain}
    COMP_POINT=$((COMP_POINT - ${#typed} + ${#plain}))

    # Slurm's functions call plain scontrol. The job ids that they offer must be of the profile's cluster.
    search=$(slurmwrap with "$profile" -- printenv PATH 2>/dev/null) || return
    local -x PATH=$search SLURMWRAP_PROFILE=$profile
    # This hides the user's variable from them, as an array is never exported.
    # shellcheck disable=SC2034
    local -a SLURM_CLUSTERS=(hidden)
    _command_offset 0
}

_slurmwrap_commands=(COMMANDS)
while IFS= read -r _slurmwrap_profile; do
    [[ -z $_slurmwrap_profile ]] || complete -F _slurmwrap_suffixed "${_slurmwrap_commands[@]/%/.$_slurmwrap_profile}"
done <<<"$(_slurmwrap_profiles)"
unset _slurmwrap_commands _slurmwrap_profile
