# Reads the reasons why mutants are harmless, and then the outcomes of hunts. A reason is keyed by
# the text of the line, so that it outlasts edits elsewhere in the file.
NR == FNR {
  reasons[$1, $2, $3] = $4
  next
}
{
  split($3, place, ":")
  reason = reasons[place[1], place[4], $4]
  if ($1 != "survives") {
    found++
    printf "found     %s in %s s, as %s%s\n", $3, $2, $1, reason ? ", THOUGH IT IS LISTED AS HARMLESS" : ""
  } else if (reason) {
    harmless++
    printf "harmless  %s: %s\n", $3, reason
  } else {
    missed++
    printf "MISSED    %s: %s\n", $3, $4
  }
  fflush()
}
END { printf "%d found, %d harmless, %d missed\n", found, harmless, missed }
