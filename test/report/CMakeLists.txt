qport_test(report qport_report)
