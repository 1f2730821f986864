# Prints the state to descriptor 9, in the format of report.rs.
function __taskwarden --on-event fish_exit
    set -l fish_trace
    begin
        builtin printf '\0taskwarden\0cwd\0\0%s\n\0' $PWD
        for __taskwarden_name in (set --names --export)
            builtin printf 'export\0%s\0%s\0' $__taskwarden_name "$$__taskwarden_name"
        end
        # Each variable of which being exported does not say all.
        for __taskwarden_name in (set --names --global | string match --invert '__taskwarden*')
            set -l __taskwarden_flag --unexport
            if set --query --export $__taskwarden_name
                set --query $__taskwarden_name"[2]"; or continue
                set __taskwarden_flag --export
            end
            builtin printf 'variable\0%s\0set --global %s -- %s' $__taskwarden_name $__taskwarden_flag $__taskwarden_name
            builtin printf ' %s' (string escape -- $$__taskwarden_name)
            builtin printf '\0'
        end
        builtin printf 'end\0'
    end >&9
end

# fish_add_path relies on this of fish's own configuration, which is not read.
function __taskwarden_add_paths --on-variable fish_user_paths
    for folder in $fish_user_paths[-1..1]
        set -l at (contains --index -- $folder $PATH); and set --erase PATH[$at]
        set --global --export --prepend PATH $folder
    end
end
