# shellcheck shell=bash
# Completion of profd and profctl, which say themselves what may come next. Needs bash-completion.

_profd() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split answer word typed=()
	_init_completion -s -n : || return

	for word in "${words[@]:1:cword-1}" "${words[cword]%"$cur"}$cur"; do
		word=${word#[\"\']}
		word=${word%[\"\']}
		typed+=("${word//\\/}")
	done
	mapfile -t answer < <("${words[0]/#\~/$HOME}" --complete "${typed[@]}" 2>/dev/null)

	for word in "${answer[@]:1}"; do
		word=${word%%$'\t'*}
		[[ $cur == [\"\']* ]] || printf -v word %q "$word"
		COMPREPLY+=("$word")
	done
	__ltrim_colon_completions "$cur"
	case ${answer[0]-} in
	files) _filedir ;;
	folders) _filedir -d ;;
	command\ *)
		# It counts in bash's own words, which also end at = and :.
		local offset=0 before=("${words[@]:0:${answer[0]#* }}") joined=''
		printf -v word %s "${before[@]}"
		while ((${#joined} < ${#word} && offset < COMP_CWORD)); do
			joined+=${COMP_WORDS[offset++]}
		done
		_command_offset "$offset"
		;;
	esac
}

complete -F _profd profd profctl
