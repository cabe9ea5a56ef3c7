# Makes tables of what bench.gd has printed into exported.txt, editor.txt and perhaps release.txt.
FNR == 1 { build = FILENAME; sub(/\.txt$/, "", build) }

/s a frame$/ {
    race = $0
    sub(/: [^:]*$/, "", race)
    place = 0
    if (build == "exported") races[++count] = race
}

/ to .*\)$/ {
    name[race, ++place] = $1
    median[build, race, place] = $(NF - 3)
}

function commas(number, text) {
    text = sprintf("%.0f", number)
    return length(text) > 3 ? substr(text, 1, length(text) - 3) "," substr(text, length(text) - 2) : text
}

function label(race) {
    gsub(/10000/, "10,000", race); gsub(/1000/, "1,000", race)
    sub(/ 1 nodes/, " one node", race); sub(/ 1 signals/, " one signal", race)
    return race
}

END {
    for (i = 1; i <= count; i++) {
        race = races[i]
        if (name[race, 1] != name[races[i - 1], 1]) {
            printf "\n| Work in each frame | %s, in the editor | %s | %s | callqueue | Against the faster |\n",
                name[race, 1], name[race, 1], name[race, 2]
            print "|---|--:|--:|--:|--:|--:|"
        }
        first = median["exported", race, 1]; second = median["exported", race, 2]; ours = median["exported", race, 3]
        printf "| %s | %s | %s | %s | %s | %.1fx |\n", label(race), commas(median["editor", race, 1]),
            commas(first), commas(second), commas(ours), (first < second ? first : second) / ours
    }
    if (build != "release") exit
    print "\n| callqueue, in the editor's build | The release | Now | Change |\n|---|--:|--:|--:|"
    for (i = 1; i <= count; i++) {
        before = median["release", races[i], 3]; now = median["editor", races[i], 3]
        if (before) printf "| %s | %.1f | %.1f | %+.0f%% |\n", label(races[i]), before, now, 100 * (now / before - 1)
    }
}
