EXTRA_DIST += \
  %D%/job.c %D%/misuse.c %D%/packages.txt %D%/stored %D%/support.py %D%/synthetic.py \
  %D%/test_baseline.py %D%/test_doctor.py %D%/test_exec.py %D%/test_formats.py \
  %D%/test_massif.py %D%/test_page.py %D%/test_report.py %D%/test_run.py %D%/test_shell.py \
  %D%/test_stored.py
