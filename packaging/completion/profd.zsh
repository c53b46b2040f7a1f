#compdef profd profctl
# The programs say themselves what may come next.

local line ret=1
local -a answer candidates expl
answer=(${(f)"$(${(Q)words[1]/#\~/$HOME} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})

if [[ $answer[1] == command\ * ]]; then
	local start=${answer[1]#* }
	shift $start words
	(( CURRENT -= start ))
	_normal
	return
fi

compset -P 1 '--[^=]#='
for line in $answer[2,-1]; do
	candidates+=("${${${line%%$'\t'*}//\\/\\\\}//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}")
done
_describe candidate candidates && ret=0
case $answer[1] in
files) _files && ret=0 ;;
folders) _files -/ && ret=0 ;;
esac
return ret
