module ledger

go 1.19

require (
	crewline v0.0.0
	google.golang.org/grpc v1.33.3
)

replace crewline => ../../clients/go
