# Completion of tfckpt for fish. The command itself knows the candidates.

function __tfckpt_complete
    set -l program (commandline --current-process --tokenize)[1]
    set program (string replace --regex '^~/' $HOME/ -- $program)
    type --query $program; or return
    $program --complete (commandline --current-process --cut-at-cursor | string collect) 2>/dev/null
end

complete --command tfckpt --no-files --arguments '(__tfckpt_complete)'
